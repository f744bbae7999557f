// The syntax of `--set`.
import { parse } from "smol-toml";
import { InputError } from "../../base/errors.js";
import { DEEPEST_NESTING } from "../../base/validate.js";
import { quote } from "../../base/words.js";
import { splitKey } from "../../config/read.js";
import { type Config, configSchema, validateConfig } from "../../config/schema.js";

function parseValue(text: string): unknown {
  try {
    const { value, ...rest } = parse(`value = ${text}`, { maxDepth: DEEPEST_NESTING });
    return value instanceof Date || Object.keys(rest).length > 0 ? text : value;
  } catch {
    return text;
  }
}

/** `key=value`, where the value is TOML or a bare word. */
export function parseSetting(setting: string): Config {
  const [, key, spaced] = /^((?:"[^"]*"|[^="])+)=(.*)$/s.exec(setting) ?? [];
  const where = `--set ${quote(setting)}`;
  if (key === undefined) throw new InputError(`${where}: expected key=value, as in train.batch_size=256`);
  // A space or a tab alone is a separator.
  const text = spaced.trim() || spaced;
  const nest = (value: unknown): unknown => splitKey(key).reduceRight((inner, part) => ({ [part]: inner }), value);
  const asToml = nest(parseValue(text));
  // A column or folder may be named 2024.
  const isBareWord = !configSchema.safeParse(asToml).success && configSchema.safeParse(nest(text)).success;
  return validateConfig(isBareWord && /^[\w.]+$/.test(text) ? nest(text) : asToml, () => where);
}
