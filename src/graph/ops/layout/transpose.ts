import { defineOp, type NoAttributes, noAttributes, type Op, requireAxes } from "../../op.js";

/** From `[T, D]` to `[D, T]`. */
export const transpose: Op<NoAttributes> = defineOp({
  name: "transpose",
  arity: 1,
  attributes: noAttributes,
  shape: ([x]) => requireAxes("transpose", x, 2).toReversed(),
  reference(out, [x], { shapes: [[count, width]] }) {
    for (let i = 0; i < count; i++) for (let j = 0; j < width; j++) out[j * count + i] = x[i * width + j];
  },
  gradient: ({ apply, gradient }) => [() => apply(transpose, [gradient], {})],
  onnx: (to, [x]) => to.transpose(x.value()),
});
