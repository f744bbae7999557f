// A graph may hold several members: copies of one model with weights of their own, whose outputs are averaged.
import { z } from "zod";

export const membersSchema = z.strictObject({
  /** Each loss is the sum of theirs, so that a member has the gradients that it would have alone. */
  count: z.int().min(2),
  /** The tables whose embeddings hold every member's values, side by side. Any other table has its features' `dim`. */
  tables: z.array(z.string()),
});

export type Members = z.infer<typeof membersSchema>;

/** Starts the names of a member's layers and parameters. The first member, 0, has those of a single model. */
export const memberPrefix = (member: number): string => (member === 0 ? "" : `member_${member}.`);

export const withoutMemberPrefix = (name: string): string => name.replace(/^member_\d+\./, "");
