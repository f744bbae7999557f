import { broadcastable } from "../../onnx.js";
import { defineOp, noAttributes, sameShape } from "../../op.js";
import { multiply } from "./multiply.js";

/** a * b + addend. */
export const multiplyAdd = defineOp({
  name: "multiplyAdd",
  arity: 3,
  attributes: noAttributes,
  shape: (inputs) => sameShape("multiplyAdd", inputs),
  reference(out, [a, b, addend]) {
    for (let i = 0; i < out.length; i++) out[i] = a[i] * b[i] + addend[i];
  },
  gradient: ({ apply, inputs: [a, b], gradient }) => [
    () => apply(multiply, [gradient, b], {}),
    () => apply(multiply, [gradient, a], {}),
    () => gradient,
  ],
  onnx: (to, [a, b, addend]) => to.apply("Add", to.apply("Mul", a.value(), broadcastable(b)), broadcastable(addend)),
});
