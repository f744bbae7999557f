import { broadcastable } from "../../onnx.js";
import { defineOp, type NoAttributes, noAttributes, type Op, sameShape } from "../../op.js";

export const multiply: Op<NoAttributes> = defineOp({
  name: "multiply",
  arity: 2,
  attributes: noAttributes,
  shape: (inputs) => sameShape("multiply", inputs),
  reference(out, [a, b]) {
    for (let i = 0; i < out.length; i++) out[i] = a[i] * b[i];
  },
  gradient: ({ apply, inputs: [a, b], gradient }) => [
    () => apply(multiply, [gradient, b], {}),
    () => apply(multiply, [gradient, a], {}),
  ],
  onnx: (to, [a, b]) => to.apply("Mul", a.value(), broadcastable(b)),
});
