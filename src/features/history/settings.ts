// The config's [history] section.
import { z } from "zod";
import { marked, name, whole } from "../../base/setting-types.js";
import type { Join } from "../../data/join/join.js";
import type { ColumnInput } from "../fitting/choose-columns.js";
import { DEFAULT_SEQUENCE_LENGTH, MAX_SEQUENCE_LENGTH } from "../kinds/sequence.js";

export const MAX_CHOSEN_ATTRIBUTES = 4;

export const historySchema = z.strictObject({
  length: marked(
    whole(0, MAX_SEQUENCE_LENGTH)
      .default(DEFAULT_SEQUENCE_LENGTH)
      .describe("How many of the user's latest items each row gets. 0 turns histories off."),
    "frozen",
  ),
  label: marked(
    name
      .optional()
      .describe("The binary label whose positive rows make the positive history. Default: the first binary label."),
    "frozen",
  ),
  attributes: marked(
    z
      .array(name)
      .max(16)
      .optional()
      .describe(
        `Id columns, of the log or of the items' side tables, that get histories too. Default: up to ${MAX_CHOSEN_ATTRIBUTES} that describe the item.`,
      ),
    "frozen",
  ),
  keep: whole(1, 2 ** 20)
    .default(1000)
    .describe(
      "How many of each user's earlier events stay when new files are added, and at least `length`. For a recommender, the default is raised to 100,000.",
    ),
  memory_mb: z
    .number()
    .min(0.01)
    .max(4096)
    .default(64)
    .describe("Events are sorted in pieces of this size. A history that is larger is kept on disk."),
});

export type HistorySettings = z.output<typeof historySchema>;

/** What a model's histories are chosen from. */
export interface HistoryInput extends ColumnInput {
  history?: z.input<typeof historySchema>;
  /** The side tables whose columns are among the file's. */
  joins?: readonly Join[];
}
