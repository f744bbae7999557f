import { defineOp, noAttributes, requireAxes } from "../../op.js";

/** The pairs among `count` vectors, in the order (1, 0), (2, 0), (2, 1), (3, 0)... */
function pairsOf(count: number): [number, number][] {
  return Array.from({ length: count }, (_, i) => Array.from({ length: i }, (_, j): [number, number] => [i, j])).flat();
}

const pairwiseDotGradient = defineOp({
  name: "pairwiseDotGradient",
  arity: 2,
  attributes: noAttributes,
  shape: ([vectors]) => vectors,
  reference(out, [vectors, gradient], { shapes: [[count, dim]] }) {
    for (let i = 1, pair = 0; i < count; i++) {
      for (let j = 0; j < i; j++, pair++) {
        for (let d = 0; d < dim; d++) {
          out[i * dim + d] += gradient[pair] * vectors[j * dim + d];
          out[j * dim + d] += gradient[pair] * vectors[i * dim + d];
        }
      }
    }
  },
});

/** The dot product of each pair of vectors: from `[T, D]` to `[T (T - 1) / 2]`. */
export const pairwiseDot = defineOp({
  name: "pairwiseDot",
  arity: 1,
  attributes: noAttributes,
  shape([vectors]) {
    const [count] = requireAxes("a pairwise dot", vectors, 2);
    return [count < 2 ? 0 : (count * (count - 1)) / 2];
  },
  reference(out, [vectors], { shapes: [[count, dim]] }) {
    for (let i = 1, pair = 0; i < count; i++) {
      for (let j = 0; j < i; j++, pair++) {
        let sum = 0;
        for (let d = 0; d < dim; d++) sum += vectors[i * dim + d] * vectors[j * dim + d];
        out[pair] = sum;
      }
    }
  },
  gradient: ({ apply, inputs: [vectors], gradient }) => [() => apply(pairwiseDotGradient, [vectors, gradient], {})],
  onnx(to, [vectors]) {
    const [count] = vectors.shape;
    const square = to.apply("BatchMatMul", vectors.value(), to.transpose(vectors.value()));
    const belowDiagonal = pairsOf(count).map(([i, j]) => i * count + j);
    return to.gather(to.reshape(square, [count * count]), belowDiagonal);
  },
});
