// The attention of a candidate over a sequence, as in DIN: Zhou et al., 2018, arXiv 1706.06978.
import type { GraphBuilder } from "../../graph/builder.js";
import { sequenceOf } from "../../graph/ops/sequence/rules.js";
import { sequenceBroadcast } from "../../graph/ops/sequence/sum.js";
import type { Tensor } from "../../graph/ops.js";

/** The mean of the positions, each weighted by what a small network makes of it and of the candidate. */
export function attention(
  ops: GraphBuilder,
  name: string,
  positions: Tensor,
  candidate: Tensor,
  [first, ...others]: readonly number[],
): Tensor {
  // The first layer is usually given [candidate, position, their difference, their product]. It is linear, so the
  // difference adds nothing, and the candidate's term can be computed once for all positions.
  const term = ops.linear(`${name}.candidate`, candidate, first);
  // Broadcast before the other terms are computed, it can be added as they are stored.
  const shared = ops.apply(sequenceBroadcast, [term], sequenceOf(positions));
  const pairs = ops.concat(positions, ops.multiply(positions, candidate));
  let x = ops.relu(ops.add(ops.linear(`${name}.0`, pairs, first, { bias: false }), shared));
  for (const [layer, width] of others.entries()) x = ops.linear(`${name}.${layer + 1}`, x, width, { relu: true });
  // A bias would not change the softmax.
  const weights = ops.softmax(ops.linear(`${name}.score`, x, 1, { bias: false }), { over: "positions" });
  return ops.pool(ops.mix(weights, positions), "sum");
}
