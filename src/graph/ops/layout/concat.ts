import { sum } from "../../../base/arrays.js";
import { defineOp, noAttributes, requireAxes } from "../../op.js";
import { slice } from "./slice.js";

/** Vectors, one after the other. */
export const concat = defineOp({
  name: "concat",
  arity: "any",
  attributes: noAttributes,
  shape: (parts) => [sum(parts.map((part) => requireAxes("concat", part, 1)[0]))],
  reference(out, parts) {
    let from = 0;
    for (const part of parts) {
      out.set(part, from);
      from += part.length;
    }
  },
  gradient: ({ apply, inputs, gradient }) =>
    inputs.map(({ width }, index) => () => {
      const from = sum(inputs.slice(0, index).map((part) => part.width));
      return apply(slice, [gradient], { from, width });
    }),
  onnx: (to, parts) => to.concat(parts.map((part) => part.value())),
});
