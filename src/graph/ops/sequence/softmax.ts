import { defineOp, noAttributes } from "../../op.js";
import { requireSequence } from "../../sequence.js";
import { sizeOf } from "../../tensor.js";
import { shiftedExpSum } from "../vector/softmax.js";
import { byExample, maskedSoftmax, paddingOf } from "./padded.js";
import { requireColumns } from "./rules.js";

const sequenceSoftmaxGradient = defineOp({
  name: "sequenceSoftmaxGradient",
  arity: 2,
  attributes: noAttributes,
  shape: ([result]) => result,
  sequence: ([result]) => result,
  reference(out, [result, gradient], { shapes: [shape] }) {
    const width = sizeOf(shape);
    for (let column = 0; column < width; column++) {
      let mean = 0;
      for (let i = column; i < out.length; i += width) mean += result[i] * gradient[i];
      for (let i = column; i < out.length; i += width) out[i] = result[i] * (gradient[i] - mean);
    }
  },
});

/** For each column, the softmax over an example's positions. */
export const sequenceSoftmax = defineOp({
  name: "sequenceSoftmax",
  arity: 1,
  attributes: noAttributes,
  shape: ([x]) => requireColumns("a softmax over positions", x),
  sequence: ([x]) => requireSequence("a softmax over positions", x),
  reference(out, [x], { shapes: [shape] }) {
    const width = sizeOf(shape);
    for (let column = 0; column < width; column++) {
      const [largest, total] = shiftedExpSum(x.filter((_, i) => i % width === column));
      for (let i = column; i < out.length; i += width) out[i] = Math.exp(x[i] - largest) / total;
    }
  },
  gradient: ({ apply, result, gradient }) => [() => apply(sequenceSoftmaxGradient, [result, gradient], {})],
  onnx(to, [x]) {
    const byColumn = maskedSoftmax(to, to.transpose(byExample(to, x)), paddingOf(x));
    return to.reshape(to.transpose(byColumn), x.shape);
  },
});
