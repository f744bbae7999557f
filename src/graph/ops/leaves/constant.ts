import { z } from "zod";
import { defineOp, shapeSchema } from "../../op.js";
import { formatShape, sizeOf } from "../../tensor.js";

const attributes = z.strictObject({ shape: shapeSchema, values: z.array(z.number()) });

/** Fixed values, the same for every example. A single value fills the whole shape. */
export const constant = defineOp({
  name: "constant",
  arity: 0,
  attributes,
  shape(_, { shape, values }) {
    if (values.length !== 1 && values.length !== sizeOf(shape))
      throw new RangeError(`a constant of shape ${formatShape(shape)} cannot hold ${values.length} values`);
    return shape;
  },
});

export function constantValues({ shape, values }: z.infer<typeof attributes>): Float32Array {
  return values.length === 1 ? new Float32Array(sizeOf(shape)).fill(values[0]) : Float32Array.from(values);
}
