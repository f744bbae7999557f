import { defineOp, noAttributes } from "../../op.js";

const sigmoidGradient = defineOp({
  name: "sigmoidGradient",
  arity: 2,
  attributes: noAttributes,
  shape: ([result]) => result,
  reference(out, [result, gradient]) {
    for (let i = 0; i < out.length; i++) out[i] = gradient[i] * result[i] * (1 - result[i]);
  },
});

export const sigmoidOp = defineOp({
  name: "sigmoid",
  arity: 1,
  attributes: noAttributes,
  shape: ([x]) => x,
  reference(out, [x]) {
    for (let i = 0; i < out.length; i++) out[i] = 1 / (1 + Math.exp(-x[i]));
  },
  gradient: ({ apply, result, gradient }) => [() => apply(sigmoidGradient, [result, gradient], {})],
  onnx: (to, [x]) => to.apply("Sigmoid", x.value()),
});
