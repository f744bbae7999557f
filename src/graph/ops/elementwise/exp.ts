import { defineOp, noAttributes } from "../../op.js";
import { multiply } from "./multiply.js";

export const exp = defineOp({
  name: "exp",
  arity: 1,
  attributes: noAttributes,
  shape: ([x]) => x,
  reference(out, [x]) {
    for (let i = 0; i < out.length; i++) out[i] = Math.exp(x[i]);
  },
  gradient: ({ apply, result, gradient }) => [() => apply(multiply, [gradient, result], {})],
  onnx: (to, [x]) => to.apply("Exp", x.value()),
});
