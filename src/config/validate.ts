import { z } from "zod";
import { InputError } from "../base/errors.js";
import { quote, suggest } from "../base/words.js";
import { type Config, configSchema } from "./schema.js";

export function keyPath(path: readonly PropertyKey[]): string {
  return path.map((part) => (/^[\w-]+$/.test(String(part)) ? String(part) : quote(String(part)))).join(".");
}

/** The schema of the table at a path. */
function tableAt(root: z.ZodType, path: readonly PropertyKey[]): z.ZodObject | undefined {
  let schema: unknown = root;
  for (const part of [...path, undefined]) {
    if (schema instanceof z.ZodOptional) schema = schema.unwrap();
    if (part === undefined) break;
    if (schema instanceof z.ZodRecord) schema = schema.valueType;
    else if (schema instanceof z.ZodObject) schema = schema.shape[String(part)];
  }
  return schema instanceof z.ZodObject ? schema : undefined;
}

function explainUnknown(root: z.ZodType, path: readonly PropertyKey[], key: string): string {
  const keysAt = (at: readonly PropertyKey[]): string[] => Object.keys(tableAt(root, at)?.shape ?? {});
  const home = keysAt([]).find((section) => keysAt([section]).includes(key));
  const remedy = home ? `did you mean ${home}.${key}?` : suggest(key, keysAt(path));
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
          .replace("expected int", "expected whole number");
  const shown = typeof issue.input === "number" ? issue.input : given.slice(0, 60);
  return `${keyPath(issue.path) || "the config"} is ${shown}; ${problem}`;
}

/** `locate` names where a key was written, such as a file and line. */
export function validate<T>(schema: z.ZodType<T>, value: unknown, locate: (path: readonly PropertyKey[]) => string): T {
  const result = schema.safeParse(value, { reportInput: true });
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  if (issue.code !== "unrecognized_keys") throw new InputError(`${locate(issue.path)}: ${explain(issue)}`);
  const [key] = issue.keys;
  throw new InputError(`${locate([...issue.path, key])}: ${explainUnknown(schema, issue.path, key)}`);
}

export function validateConfig(value: unknown): Config {
  return validate(configSchema, value, () => "config");
}
