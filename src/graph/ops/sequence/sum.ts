import { defineOp, type NoAttributes, type Op } from "../../op.js";
import { sizeOf } from "../../tensor.js";
import { paddingOf, presence, sumWeighted } from "./padded.js";
import { fromPositions, type SequenceAttribute, sequenceOf, toPositions } from "./rules.js";

/** An example's value, at each of its positions. */
export const sequenceBroadcast: Op<SequenceAttribute> = defineOp({
  ...toPositions("sequenceBroadcast"),
  reference(out, [x]) {
    for (let at = 0; at < out.length; at += x.length) out.set(x, at);
  },
  gradient: ({ apply, gradient }) => [() => apply(sequenceSum, [gradient], {})],
  onnx(to, [x], { sequence: { maxLength } }) {
    const zeros = to.floats(new Float32Array(maxLength), [maxLength, 1]);
    return to.reshape(to.apply("Add", to.reshape(x.value(), [1, sizeOf(x.shape)]), zeros), x.shape);
  },
});

/** The sum of an example's positions, which is 0 if it has none. */
export const sequenceSum: Op<NoAttributes> = defineOp({
  ...fromPositions("sequenceSum"),
  reference(out, [x]) {
    for (let i = 0; i < x.length; i++) out[i % out.length] += x[i];
  },
  gradient: ({ apply, inputs: [x], gradient }) => [() => apply(sequenceBroadcast, [gradient], sequenceOf(x))],
  onnx: (to, [x]) => sumWeighted(to, x, presence(to, paddingOf(x))),
});
