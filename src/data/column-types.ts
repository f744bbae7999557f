// The types that a column's cells can be parsed as. Features are made from the parsed values.
import { z } from "zod";

const encoding = z.enum(["auto", "hex"]);
const separator = z
  .string()
  .regex(/^[^\0\r\n"\x80-\uffff]$/, "expected one ASCII character, other than a quote or a line end");

export const parsedColumnSchema = z.discriminatedUnion("type", [
  z.object({ name: z.string(), type: z.literal("number") }),
  z.object({ name: z.string(), type: z.literal("id"), encoding }),
  z.object({ name: z.string(), type: z.literal("ids"), encoding, separator }),
]);

/** A column that readers parse, once, for all the features that are made from it. */
export type ParsedColumn = z.infer<typeof parsedColumnSchema>;
export type ColumnType = ParsedColumn["type"];
/** A column of single ids or of lists. */
export type IdColumn = Exclude<ParsedColumn, { type: "number" }>;

/** The keys of `[features.COLUMN]` that say how the column is parsed. */
export const parsingSettings = {
  encoding: encoding.describe("How text becomes an id. Default `auto`."),
  separator: separator.describe("The character between a list's ids. Detected if absent."),
};
