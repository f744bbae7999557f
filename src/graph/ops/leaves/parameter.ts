import { z } from "zod";
import { deriveSeed, randomWord } from "../../../native/hash.js";
import { defineOp, shapeSchema } from "../../op.js";
import { sizeOf } from "../../tensor.js";

const initializerSchema = z.union([
  z.strictObject({ uniform: z.number().min(0) }),
  z.strictObject({ constant: z.number() }),
]);

/** A parameter's first values: random between `-uniform` and `uniform`, or all equal to `constant`. */
export type Initializer = z.infer<typeof initializerSchema>;

const attributes = z.strictObject({ shape: shapeSchema, initializer: initializerSchema });

/** Learned values, the same for every example. Any number of nodes may read them. */
export const parameter = defineOp({ name: "parameter", arity: 0, attributes, shape: (_, { shape }) => shape });

/** PyTorch's default for a linear layer with `fanIn` inputs. */
export function fanInUniform(fanIn: number): Initializer {
  return { uniform: fanIn > 0 ? 1 / Math.sqrt(fanIn) : 0 };
}

/** They depend on the seed and the name alone, so adding a parameter to a model changes no other. */
export function initialValues(
  name: string,
  { shape, initializer }: z.infer<typeof attributes>,
  seed: number,
): Float32Array {
  const values = new Float32Array(sizeOf(shape));
  if ("constant" in initializer) return values.fill(initializer.constant);
  const stream = deriveSeed(seed, "dense", name);
  for (let i = 0; i < values.length; i++)
    values[i] = ((randomWord(stream, i) + 0.5) / 2 ** 31 - 1) * initializer.uniform;
  return values;
}
