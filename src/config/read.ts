// Reads and merges configs.
import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import { parse, TomlError } from "smol-toml";
import { explainFileError, InputError } from "../base/errors.js";
import { isTable, mergeTables, type Table } from "../base/objects.js";
import { DEEPEST_NESTING } from "../base/validate.js";
import { quote } from "../base/words.js";
import { decodeText } from "../data/formats/text/text-encoding.js";
import { type Config, validateConfig } from "./schema.js";

const LARGEST_CONFIG = 4 * 2 ** 20;

/** The parts of a dotted TOML key. */
export function splitKey(key: string): string[] {
  return [...key.matchAll(/"([^"]*)"|'([^']*)'|([^.]+)/g)]
    .map((part) => part[1] ?? part[2] ?? part[3].trim())
    .filter(Boolean);
}

/** The line and column that come nearest to naming a path. The parser keeps no positions. */
export function findKey(text: string, path: readonly PropertyKey[]): string {
  let section: string[] = [];
  let best = { depth: 0, place: "" };
  for (const [index, line] of text.split("\n").entries()) {
    const [, indent, header, key] = /^(\s*)(?:\[+([^\]]*)\]|([^#=\s][^=]*)=)/.exec(line) ?? [];
    if (indent === undefined) continue;
    if (header !== undefined) section = splitKey(header);
    const parts = header === undefined ? [...section, ...splitKey(key)] : section;
    const depth = Math.min(parts.length, path.length);
    if (depth > best.depth && parts.slice(0, depth).every((part, at) => part === String(path[at]))) {
      best = { depth, place: `, line ${index + 1}, column ${indent.length + 1}` };
    }
  }
  return best.place;
}

/** Word processors and web pages leave characters that only look like TOML's. */
function syntaxRemedy(line: string): string {
  if (/[“”‘’]/.test(line)) return "replace its curly quotes with straight ones";
  if (/[^\S \t]/.test(line)) return "replace its no-break or other special spaces with plain ones";
  if (line.includes("\\")) return "put text with backslashes in single quotes";
  return 'write TOML, as in: type = "dlrm"';
}

export async function readConfigText(path: string): Promise<string> {
  const bytes = await buffer(createReadStream(path, { end: LARGEST_CONFIG })).catch((error: unknown) => {
    throw explainFileError(error, "read the config", path);
  });
  if (bytes.length > LARGEST_CONFIG)
    throw new InputError(`${path} is over 4 MiB, too large for a config; name a TOML file`);
  return decodeText(bytes).replace(/\r\n?/g, "\n");
}

export function parseToml(text: string, path: string): Table {
  try {
    return parse(text, { maxDepth: DEEPEST_NESTING });
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    const reason = error.message.split("\n")[0].replace("Invalid TOML document: ", "");
    const line = text.split("\n")[error.line - 1] ?? "";
    throw new InputError(
      `${path}, line ${error.line}, column ${error.column}: ${reason}, in ${quote(line)}; ${syntaxRemedy(line)}`,
    );
  }
}

/** Checks a TOML config. An error names its line in the file at `path`. */
export function parseConfig(text: string, path: string): Config {
  return validateConfig(parseToml(text, path), (key) => path + findKey(text, key));
}

/** A path alone is short for `{ from }`. */
function withWarmStartTable(config: Config): Config {
  const from = config.checkpoint?.warm_start;
  return typeof from === "string" ? { ...config, checkpoint: { ...config.checkpoint, warm_start: { from } } } : config;
}

/** Later configs win, key by key. */
export function mergeConfigs(...configs: Config[]): Config {
  const hasTable = configs.some(({ checkpoint }) => isTable(checkpoint?.warm_start));
  return mergeTables(...(hasTable ? configs.map(withWarmStartTable) : configs));
}
