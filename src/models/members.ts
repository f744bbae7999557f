// How the members of a model share its inputs. A feature's columns hold the members' values one after the other.
import { sum } from "../base/arrays.js";
import type { TableUse } from "../features/schema.js";
import type { GraphBuilder } from "../graph/builder.js";
import type { Members } from "../graph/members.js";
import type { Tensor } from "../graph/ops.js";

/** A feature's columns in an input: `width` for each of its `copies`. */
export interface Span {
  name: string;
  width: number;
  /** 1 if the members all read the same values. */
  copies: number;
}

export const totalWidth = (spans: readonly Span[]): number => sum(spans.map(({ width, copies }) => width * copies));

export function embeddingSpan({ name, table, dim }: TableUse, members: Members | undefined): Span {
  return { name, width: dim, copies: members?.tables.includes(table) ? members.count : 1 };
}

/** A look-up, with the `dim` that its table stores. */
export function storedUse(use: TableUse, members: Members | undefined): TableUse {
  return { ...use, dim: totalWidth([embeddingSpan(use, members)]) };
}

/** One member's columns of the selected features, side by side. Default: all features. */
export function selectColumns(
  ops: GraphBuilder,
  input: Tensor,
  spans: readonly Span[],
  member: number,
  selected?: ReadonlySet<string>,
): Tensor {
  const isSelected = ({ name }: Span): boolean => selected?.has(name) ?? true;
  if (spans.every((span) => isSelected(span) && span.copies === 1)) return input;
  const parts: Tensor[] = [];
  let from = 0;
  for (const span of spans) {
    const { width, copies } = span;
    if (isSelected(span)) parts.push(ops.slice(input, from + (member % copies) * width, width));
    from += width * copies;
  }
  return ops.concat(...parts);
}
