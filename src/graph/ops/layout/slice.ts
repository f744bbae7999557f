import { z } from "zod";
import { defineOp, requireAxes } from "../../op.js";

const attributes = z.strictObject({ from: z.int().min(0), width: z.int().min(0) });

/** `width` zeros, with the input in their place from column `from` on. */
export const pad = defineOp({
  name: "pad",
  arity: 1,
  attributes,
  shape: (_, { width }) => [width],
  reference: (out, [x], { attributes: { from } }) => out.set(x, from),
});

/** `width` columns of a vector, from column `from` on. */
export const slice = defineOp({
  name: "slice",
  arity: 1,
  attributes,
  shape([x], { from, width }) {
    const [columns] = requireAxes("slice", x, 1);
    if (from + width > columns)
      throw new RangeError(`slice cannot take ${width} columns from ${from} on, of ${columns}`);
    return [width];
  },
  reference: (out, [x], { attributes: { from, width } }) => out.set(x.subarray(from, from + width)),
  gradient: ({ apply, inputs: [x], gradient, attributes: { from } }) => [
    () => apply(pad, [gradient], { from, width: x.width }),
  ],
  onnx: (to, [x], { from, width }) => to.slice(x.value(), from, width),
});
