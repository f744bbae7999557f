import { defineOp, noAttributes } from "../../op.js";

/** Takes ReLU's result, and that result's gradient. */
export const reluGradient = defineOp({
  name: "reluGradient",
  arity: 2,
  attributes: noAttributes,
  shape: ([result]) => result,
  reference(out, [result, gradient]) {
    for (let i = 0; i < out.length; i++) out[i] = result[i] > 0 ? gradient[i] : 0;
  },
});

/** max(x, 0). NaN stays NaN, so that a diverged run shows in its loss. */
export const relu = defineOp({
  name: "relu",
  arity: 1,
  attributes: noAttributes,
  shape: ([x]) => x,
  reference(out, [x]) {
    for (let i = 0; i < out.length; i++) out[i] = Math.max(x[i], 0);
  },
  gradient: ({ apply, result, gradient }) => [() => apply(reluGradient, [result, gradient], {})],
  onnx: (to, [x]) => to.apply("Relu", x.value()),
});
