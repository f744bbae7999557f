// Decides each column's type for the formats that have types, from the first rows or else from all.
import { InputError } from "../../base/errors.js";
import { quote } from "../../base/words.js";
import { type ColumnRole, holdsNumbers } from "../read/roles.js";
import type { RowBlock } from "../read/rows.js";
import { fitTypes, type OutputType } from "./cells.js";

const FIRST_BYTES = 2 ** 22;

/** A later row needs a wider type than the first ones did. A file can be read again for that; a stream cannot. */
export class TypeChangedError extends InputError {}

export interface TypedRows {
  types: OutputType[];
  rows: AsyncIterable<RowBlock>;
}

const noTypes = (roles: readonly ColumnRole[]): OutputType[] => roles.map(() => ({ kind: "none", isList: false }));

export async function findTypes(rows: AsyncIterable<RowBlock>, roles: readonly ColumnRole[]): Promise<OutputType[]> {
  const types = noTypes(roles);
  for await (const block of rows) fitTypes(types, roles, block);
  return types;
}

/** A stream cannot be read again, so its types leave room for likely later values. */
function widenForStream(type: OutputType, role: ColumnRole): OutputType {
  const { kind } = type;
  if (holdsNumbers(role) && (kind === "none" || kind === "int")) return { ...type, kind: "float" };
  return { ...type, kind: kind === "none" ? "text" : kind === "int" ? "long" : kind };
}

export async function withTypes(
  source: AsyncGenerator<RowBlock>,
  roles: readonly ColumnRole[],
  { known, isStream }: { known?: OutputType[]; isStream: boolean },
): Promise<TypedRows> {
  const seen = known ?? noTypes(roles);
  const first: RowBlock[] = [];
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
  const hasMore = first.reduce((bytes, block) => bytes + block.bytes, 0) >= FIRST_BYTES;
  // Both kinds of whole number are written alike.
  const types = seen.map((type, at) =>
    isStream && hasMore
      ? widenForStream(type, roles[at])
      : type.kind === "int"
        ? { ...type, kind: "long" as const }
        : type,
  );
  async function* rows(): AsyncGenerator<RowBlock> {
    try {
      yield* first.splice(0);
      for await (const block of source) {
        const mismatch = fitTypes([...types], roles, block);
        if (mismatch) {
          const { row, role } = mismatch;
          const problem = "the type changes here, and a stream cannot be read again; convert from a file";
          throw new TypeChangedError(block.fault(row, role, problem).message);
        }
        yield block;
      }
    } finally {
      await source.return(undefined);
    }
  }
  return { types, rows: rows() };
}

/** Typed formats find a column by its name, so each must have one of its own. */
export function distinctNames(roles: readonly ColumnRole[], note: (line: string) => void): string[] {
  const names = roles.map(({ name }, at) => name || `Unnamed: ${at}`);
  const duplicate = names.find((name, at) => names.indexOf(name) < at);
  if (duplicate !== undefined)
    throw new InputError(`two columns are named ${quote(duplicate)}, which this format cannot hold; rename one`);
  for (const [at, { name }] of roles.entries())
    if (name === "") note(`Column ${at + 1} has no name, and is written as ${quote(names[at])}.`);
  return names;
}
