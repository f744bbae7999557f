// Checks settings against a schema, with errors that name the key, its place and a remedy.
import { z } from "zod";
import { InputError } from "./errors.js";
import { isTable } from "./objects.js";
import { keyPath, suggest } from "./words.js";

/** The schema of the table at a path. */
function tableAt(root: z.ZodType, path: readonly PropertyKey[]): z.ZodObject | undefined {
  let schema: unknown = root;
  for (const part of [...path, undefined]) {
    if (schema instanceof z.ZodOptional || schema instanceof z.ZodDefault) schema = schema.unwrap();
    if (schema instanceof z.ZodUnion) schema = schema.options.at(-1);
    if (schema instanceof z.ZodLazy) schema = schema.unwrap();
    if (part === undefined) break;
    if (schema instanceof z.ZodRecord) schema = schema.valueType;
    else if (schema instanceof z.ZodObject) schema = schema.shape[String(part)];
  }
  return schema instanceof z.ZodObject ? schema : undefined;
}

function explainUnknown(root: z.ZodType, path: readonly PropertyKey[], key: string): string {
  const keysAt = (at: readonly PropertyKey[]): string[] => Object.keys(tableAt(root, at)?.shape ?? {});
  const inside = (at: readonly PropertyKey[]): PropertyKey[][] => keysAt(at).map((name) => [...at, name]);
  // A right key in the wrong section.
  const home = [...inside(path), ...inside([]), ...inside([]).flatMap(inside)].find((at) => keysAt(at).includes(key));
  const remedy = home ? `did you mean ${keyPath([...home, key])}?` : suggest(key, keysAt(path));
  return `unknown key ${keyPath([...path, key])}; ${remedy}`;
}

function explain(issue: z.core.$ZodIssue): string {
  const given = typeof issue.input === "bigint" ? String(issue.input) : (JSON.stringify(issue.input) ?? "nothing");
  const problem =
    issue.code === "invalid_value"
      ? suggest(String(issue.input), issue.values.map(String))
      : issue.message
          .replace(/^(Invalid input|Too small|Too big): /, "")
          .replace(/, received \w+$/, "")
          .replace(/expected (object|record)/, "expected a table of keys")
          .replace("expected array", "expected a list in [brackets]")
          .replace("expected string to have >=1 characters", "expected text that is not empty")
          .replace("expected int", "expected whole number");
  const shown = typeof issue.input === "number" ? issue.input : given.slice(0, 60);
  return `${keyPath(issue.path) || "the config"} is ${shown}; ${problem}`;
}

type Locate = (path: readonly PropertyKey[]) => string;

export const DEEPEST_NESTING = 16;
// zod silently drops a key named __proto__, but a column may have that name.
const PROTO = "__proto__";
const PROTO_STAND_IN = "\0__proto__";

/** A copy of nested tables with one key renamed. */
function renameKey(value: unknown, from: string, to: string, locate: Locate, path: string[] = []): unknown {
  if (Object.prototype.toString.call(value) !== "[object Object]") return value;
  if (path.length > DEEPEST_NESTING) {
    throw new InputError(
      `${locate(path)}: keys are nested deeper than the limit of ${DEEPEST_NESTING}; remove ${keyPath(path.slice(0, 3))}`,
    );
  }
  return Object.fromEntries(
    Object.entries(value as object).map(([key, inner]) => [
      key === from ? to : key,
      renameKey(inner, from, to, locate, [...path, key]),
    ]),
  );
}

/** `locate` names where a key was written, such as a file and line. */
export function validate<T>(schema: z.ZodType<T>, value: unknown, locate: Locate): T {
  const result = schema.safeParse(renameKey(value, PROTO, PROTO_STAND_IN, locate), { reportInput: true });
  if (result.success) return renameKey(result.data, PROTO_STAND_IN, PROTO, locate) as T;
  const [issue] = result.error.issues;
  const restore = (part: PropertyKey): string => (part === PROTO_STAND_IN ? PROTO : String(part));
  const path = issue.path.map(restore);
  if (issue.code !== "unrecognized_keys") throw new InputError(`${locate(path)}: ${explain({ ...issue, path })}`);
  const key = restore(issue.keys[0]);
  throw new InputError(`${locate([...path, key])}: ${explainUnknown(schema, path, key)}`);
}

/** `parsed`, without the keys that `written` lacks. */
function withoutDefaults(parsed: unknown, written: unknown): unknown {
  if (!isTable(parsed) || !isTable(written)) return parsed;
  const kept = Object.entries(parsed).filter(([key]) => written[key] !== undefined);
  return Object.fromEntries(kept.map(([key, inner]) => [key, withoutDefaults(inner, written[key])]));
}

/** As `validate`, but fills in no default, so that the result can still be merged over other settings. */
export function validateAsWritten<Schema extends z.ZodType>(
  schema: Schema,
  value: unknown,
  locate: Locate,
): z.input<Schema> {
  return withoutDefaults(validate(schema, value, locate), value) as z.input<Schema>;
}
