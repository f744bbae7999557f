import { z } from "zod";
import { defineOp, noAttributes, type Op, requireAxes } from "../../op.js";
import { formatShape, type Shape, sizeOf } from "../../tensor.js";

const lastAxis = (shape: Shape): number => shape[shape.length - 1];

/** How many vectors a tensor holds: 1 for `[D]`, and T for `[T, D]`. */
export const vectorCount = (shape: Shape): number => sizeOf(shape.slice(0, -1));

/** aᵀ b: from `[K]` and `[N]`, or from `[T, K]` and `[T, N]`, to `[K, N]`. Its reference adds to `out`, so it can also sum over examples. */
export const outerProduct = defineOp({
  name: "outerProduct",
  arity: 2,
  attributes: noAttributes,
  shape: ([a, b]) => [lastAxis(a), lastAxis(b)],
  reference(out, [a, b], { shapes }) {
    const [depth, width] = shapes.map(lastAxis);
    for (let t = 0; t < vectorCount(shapes[0]); t++) {
      for (let k = 0; k < depth; k++) {
        const factor = a[t * depth + k];
        if (factor !== 0) for (let n = 0; n < width; n++) out[k * width + n] += factor * b[t * width + n];
      }
    }
  },
});

/** `[K]` or `[T, K]` times `[K, N]`, giving `[N]` or `[T, N]`. With `transposed`, the second factor is `[N, K]`. */
export const matmul: Op<{ transposed: boolean }> = defineOp({
  name: "matmul",
  arity: 2,
  attributes: z.strictObject({ transposed: z.boolean() }),
  shape([a, b], { transposed }) {
    const [rows, columns] = requireAxes("matmul's second factor", b, 2);
    const [depth, width] = transposed ? [columns, rows] : [rows, columns];
    if (lastAxis(a) !== depth)
      throw new RangeError(`matmul cannot multiply ${formatShape(a)} by ${formatShape([depth, width])}`);
    return [...a.slice(0, -1), width];
  },
  reference(out, [a, b], { shapes, attributes: { transposed } }) {
    const depth = lastAxis(shapes[0]);
    const width = shapes[1][transposed ? 0 : 1];
    const [depthStep, widthStep] = transposed ? [1, depth] : [width, 1];
    for (let t = 0; t < vectorCount(shapes[0]); t++) {
      for (let n = 0; n < width; n++) {
        let sum = 0;
        for (let k = 0; k < depth; k++) sum += a[t * depth + k] * b[k * depthStep + n * widthStep];
        out[t * width + n] = sum;
      }
    }
  },
  gradient: ({ apply, inputs: [a, b], gradient, attributes: { transposed } }) => [
    () => apply(matmul, [gradient, b], { transposed: !transposed }),
    () => apply(outerProduct, transposed ? [gradient, a] : [a, gradient], {}),
  ],
  onnx(to, [a, b], { transposed }) {
    const width = b.shape[transposed ? 0 : 1];
    const shape = [...a.shape.slice(0, -1), width];
    if (lastAxis(a.shape) === 0) return to.everyRow(to.floats(new Float32Array(sizeOf(shape)), shape), shape);
    if (!b.shared) {
      const left = to.reshape(a.value(), [vectorCount(a.shape), lastAxis(a.shape)]);
      return to.reshape(to.apply("BatchMatMul", left, transposed ? to.transpose(b.value()) : b.value()), shape);
    }
    // One matrix serves all examples. `transpose` wants three axes, so it gets a batch axis of size 1.
    const right = transposed ? to.transpose(to.reshape(b.shared(), b.shape)) : b.shared();
    if (a.shape.length === 1 && !transposed) return to.apply("MatMul", a.value(), right);
    return to.reshape(to.apply("BatchMatMul", a.value(), right), shape);
  },
});
