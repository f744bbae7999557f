import { z } from "zod";
import { defineOp, noAttributes, requireAxes } from "../../op.js";

/** One value, repeated `width` times. */
export const broadcast = defineOp({
  name: "broadcast",
  arity: 1,
  attributes: z.strictObject({ width: z.int().min(0) }),
  shape: (_, { width }) => [width],
  reference(out, [x]) {
    out.fill(x[0]);
  },
});

/** The sum of a vector's values. */
export const sumOp = defineOp({
  name: "sum",
  arity: 1,
  attributes: noAttributes,
  shape([x]) {
    requireAxes("sum", x, 1);
    return [1];
  },
  reference(out, [x]) {
    let total = 0;
    for (const value of x) total += value;
    out[0] = total;
  },
  gradient: ({ apply, inputs: [x], gradient }) => [() => apply(broadcast, [gradient], { width: x.width })],
  onnx: (to, [x]) => to.reduce("Sum", x.value()),
});
