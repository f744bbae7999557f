import { z } from "zod";
import { defineOp, type Op, shapeSchema } from "../../op.js";
import { formatShape, type Shape, sizeOf } from "../../tensor.js";

/** The same values in the same order, under another shape. */
export const reshape: Op<{ shape: Shape }> = defineOp({
  name: "reshape",
  arity: 1,
  attributes: z.strictObject({ shape: shapeSchema }),
  shape([x], { shape }) {
    if (sizeOf(x) !== sizeOf(shape)) throw new RangeError(`cannot reshape ${formatShape(x)} to ${formatShape(shape)}`);
    return shape;
  },
  reference: (out, [x]) => out.set(x),
  gradient: ({ apply, inputs: [x], gradient }) => [() => apply(reshape, [gradient], { shape: x.shape })],
  onnx: (to, [x], { shape }) => to.reshape(x.value(), shape),
});
