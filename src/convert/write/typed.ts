// Settles each column's type for the formats that have types, from the first rows or else from all.
import { InputError } from "../../base/errors.js";
import { quote } from "../../base/words.js";
import { type ColumnType, fitTypes } from "./cells.js";
import type { Role } from "./roles.js";
import type { Rows } from "./rows.js";

const FIRST_BYTES = 2 ** 22;

/** A later row needs a wider type than the first ones did. A file can be read again for that; a stream cannot. */
export class TypeMisfit extends InputError {}

export interface TypedRows {
  types: ColumnType[];
  rows: AsyncIterable<Rows>;
}

const noTypes = (roles: readonly Role[]): ColumnType[] => roles.map(() => ({ kind: "none", isList: false }));

export async function surveyTypes(rows: AsyncIterable<Rows>, roles: readonly Role[]): Promise<ColumnType[]> {
  const types = noTypes(roles);
  for await (const some of rows) fitTypes(types, roles, some);
  return types;
}

/** What a stream's later rows may well need. */
function withRoom({ kind, isList }: ColumnType, { use }: Role): ColumnType {
  if (use === "number" && (kind === "none" || kind === "int")) return { kind: "float", isList };
  return { kind: kind === "none" ? "text" : kind === "int" ? "long" : kind, isList };
}

export async function withTypes(
  source: AsyncGenerator<Rows>,
  roles: readonly Role[],
  { known, isStream }: { known?: ColumnType[]; isStream: boolean },
): Promise<TypedRows> {
  const seen = known ?? noTypes(roles);
  const first: Rows[] = [];
  try {
    for (let bytes = 0; bytes < FIRST_BYTES; ) {
      const next = await source.next();
      if (next.done) break;
      fitTypes(seen, roles, next.value);
      first.push(next.value);
      bytes += next.value.bytes;
    }
  } catch (error) {
    await source.return(undefined);
    throw error;
  }
  const hasMore = first.reduce((bytes, some) => bytes + some.bytes, 0) >= FIRST_BYTES;
  // Both kinds of whole number are written alike.
  const types = seen.map((type, at) =>
    isStream && hasMore ? withRoom(type, roles[at]) : type.kind === "int" ? { ...type, kind: "long" as const } : type,
  );
  async function* rows(): AsyncGenerator<Rows> {
    try {
      yield* first.splice(0);
      for await (const some of source) {
        const misfit = fitTypes([...types], roles, some);
        if (misfit) {
          const { row, role } = misfit;
          const problem = "the type changes here, and a stream cannot be read again; convert from a file";
          throw new TypeMisfit(some.fault(row, role, problem).message);
        }
        yield some;
      }
    } finally {
      await source.return(undefined);
    }
  }
  return { types, rows: rows() };
}

/** Typed formats find a column by its name. */
export function distinctNames(roles: readonly Role[], note: (line: string) => void): string[] {
  const names = roles.map(({ name }, at) => name || `Unnamed: ${at}`);
  const twin = names.find((name, at) => names.indexOf(name) < at);
  if (twin !== undefined)
    throw new InputError(`two columns are named ${quote(twin)}, which this format cannot hold; rename one`);
  for (const [at, { name }] of roles.entries())
    if (name === "") note(`Column ${at + 1} has no name, and is written as ${quote(names[at])}.`);
  return names;
}
