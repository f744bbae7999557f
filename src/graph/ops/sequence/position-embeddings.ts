import { z } from "zod";
import { broadcastable, type PaddedSequence } from "../../onnx.js";
import { defineOp, requireAxes } from "../../op.js";
import { counting, distanceToEnd, isZero } from "./padded.js";
import { requireColumns, toPositions } from "./rules.js";

/** From the positions' gradients `[D]`, to one example's term of the gradient of a table `[count, D]`. */
const positionEmbeddingsGradient = defineOp({
  name: "positionEmbeddingsGradient",
  arity: 1,
  attributes: z.strictObject({ count: z.int().min(1) }),
  shape: ([[width]], { count }) => [count, width],
  sequence: () => undefined,
  reference(out, [gradient], { shapes: [[width]] }) {
    for (let at = 0; at < gradient.length; at += width)
      out.set(gradient.subarray(at, at + width), gradient.length - width - at);
  },
});

/**
 * Each position's row of a table `[maxLength, D]`. The last position has row 0, so a row stands for how recent a
 * position is, whatever the example's length.
 */
export const positionEmbeddings = defineOp({
  ...toPositions("positionEmbeddings"),
  shape([table], { sequence: { maxLength } }) {
    const [count, width] = requireAxes("positionEmbeddings", table, 2);
    if (count !== maxLength) throw new RangeError(`positionEmbeddings needs ${maxLength} rows, not ${count}`);
    return requireColumns("positionEmbeddings", [width]);
  },
  reference(out, [table], { shapes: [[, width]] }) {
    for (let at = 0; at < out.length; at += width) out.set(table.subarray(at, at + width), out.length - width - at);
  },
  gradient: ({ apply, inputs: [table], gradient }) => [
    () => apply(positionEmbeddingsGradient, [gradient], { count: table.shape[0] }),
  ],
  onnx(to, [table], _, sequence) {
    const [count, width] = table.shape;
    const rowNumbers = to.reshape(distanceToEnd(to, sequence as PaddedSequence), [count, 1]);
    const oneHot = isZero(to, to.apply("Sub", rowNumbers, counting(to, 0, count)));
    return to.reshape(to.apply("BatchMatMul", oneHot, broadcastable(table)), [width]);
  },
});
