// What sections of the config are built from. A key's default is its schema's `.default()`, so `z.input` is what a
// user writes, and `parse` fills in the rest.
import { z } from "zod";

export const whole = (min: number, max = 2 ** 31 - 1): z.ZodInt => z.int().min(min).max(max);
export const name = z.string().min(1);
export const names = z.union([name, z.array(name).min(1)], { error: "expected text, or a list of texts" });
export const cellValue = z.union([name, z.number(), z.boolean()], { error: "expected text, a number or a boolean" });
export const width = whole(1, 4096);
export const layers = z.array(whole(1, 16_384)).max(32);
export const fraction = z.number().min(0).lt(1);
export const amount = z.number().min(0).max(1e30);

/** The keys of all members of a union at once. A section's type is made so from the list of the kinds that share it. */
export type Intersection<Union> = (Union extends unknown ? (one: Union) => void : never) extends (
  all: infer All,
) => void
  ? All
  : never;

export const DEFAULT_SEED = 128;

/**
 * When a key may differ from the one that a model was saved with. Any key without a mark may change on resume.
 * - `frozen`: never.
 * - `frozenInPass`: only once every epoch over the current files has ended, as it decides the order of the rows.
 * - `placement`: also when scoring. It says where embeddings are kept, and changes no result.
 * - `reading`: also when scoring. It says how files are read.
 */
export type Mark = "frozen" | "frozenInPass" | "placement" | "reading";

const marks = z.registry<{ list: Mark[] }>();

export function marked<T extends z.ZodType>(key: T, ...list: Mark[]): T {
  marks.add(key, { list });
  return key;
}

export function keysMarked<Shape extends z.ZodRawShape>(
  section: z.ZodObject<Shape>,
  mark: Mark,
): (keyof Shape & string)[] {
  return Object.keys(section.shape).filter((key) => marks.get(section.shape[key])?.list.includes(mark));
}
