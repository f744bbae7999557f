import { defineOp, noAttributes, requireAxes, type Values } from "../../op.js";

/** The largest value, and the sum of exp(value - largest), which cannot overflow. */
export function shiftedExpSum(values: Values): [largest: number, total: number] {
  let largest = Number.NEGATIVE_INFINITY;
  for (const value of values) largest = Math.max(largest, value);
  let total = 0;
  for (const value of values) total += Math.exp(value - largest);
  return [largest, total];
}

const softmaxGradient = defineOp({
  name: "softmaxGradient",
  arity: 2,
  attributes: noAttributes,
  shape: ([result]) => result,
  reference(out, [result, gradient]) {
    let mean = 0;
    for (let i = 0; i < out.length; i++) mean += result[i] * gradient[i];
    for (let i = 0; i < out.length; i++) out[i] = result[i] * (gradient[i] - mean);
  },
});

export const softmax = defineOp({
  name: "softmax",
  arity: 1,
  attributes: noAttributes,
  shape: ([x]) => requireAxes("softmax", x, 1),
  reference(out, [x]) {
    const [largest, total] = shiftedExpSum(x);
    for (let i = 0; i < out.length; i++) out[i] = Math.exp(x[i] - largest) / total;
  },
  gradient: ({ apply, result, gradient }) => [() => apply(softmaxGradient, [result, gradient], {})],
  onnx: (to, [x]) => to.apply("Softmax", x.value()),
});
