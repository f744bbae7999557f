// What a model's schema says of each of its histories.
import { z } from "zod";
import { whole } from "../../base/setting-types.js";

export const savedHistorySchema = z.object({
  /** Only the rows in which this label is positive are its events. Without one, every row is. */
  label: z.string().optional(),
  /** The most events that a row gets. */
  length: whole(1),
  /** The parallel lists that it fills, each with the column whose values it lists. The first lists the items. */
  lists: z.array(z.object({ column: z.string(), of: z.string() })).min(1),
});

export type History = z.infer<typeof savedHistorySchema>;
