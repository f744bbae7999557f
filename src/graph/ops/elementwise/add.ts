import { broadcastable } from "../../onnx.js";
import { defineOp, noAttributes, sameShape } from "../../op.js";

export const add = defineOp({
  name: "add",
  arity: 2,
  attributes: noAttributes,
  shape: (inputs) => sameShape("add", inputs),
  reference(out, [a, b]) {
    for (let i = 0; i < out.length; i++) out[i] = a[i] + b[i];
  },
  gradient: ({ gradient }) => [() => gradient, () => gradient],
  onnx: (to, [a, b]) => to.apply("Add", a.value(), broadcastable(b)),
});
