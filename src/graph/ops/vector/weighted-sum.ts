import { defineOp, noAttributes, requireAxes } from "../../op.js";

/** From the vectors `[T, D]` and the result's gradient `[D]`, to the weights' gradient `[T]`. */
const weightedSumWeightsGradient = defineOp({
  name: "weightedSumWeightsGradient",
  arity: 2,
  attributes: noAttributes,
  shape: ([[count]]) => [count],
  reference(out, [vectors, gradient]) {
    for (let t = 0; t < out.length; t++) {
      let sum = 0;
      for (let d = 0; d < gradient.length; d++) sum += vectors[t * gradient.length + d] * gradient[d];
      out[t] = sum;
    }
  },
});

/** From the weights `[T]` and the result's gradient `[D]`, to the vectors' gradient `[T, D]`. */
const weightedSumVectorsGradient = defineOp({
  name: "weightedSumVectorsGradient",
  arity: 2,
  attributes: noAttributes,
  shape: ([[count], [dim]]) => [count, dim],
  reference(out, [weights, gradient]) {
    for (let t = 0; t < weights.length; t++)
      for (let d = 0; d < gradient.length; d++) out[t * gradient.length + d] = weights[t] * gradient[d];
  },
});

/** Weights `[T]` and vectors `[T, D]`, to `[D]`. */
export const weightedSum = defineOp({
  name: "weightedSum",
  arity: 2,
  attributes: noAttributes,
  shape([weights, vectors]) {
    const [count, dim] = requireAxes("a weighted sum", vectors, 2);
    if (requireAxes("a weighted sum", weights, 1)[0] !== count)
      throw new RangeError(`a weighted sum of ${count} vectors cannot take ${weights[0]} weights`);
    return [dim];
  },
  reference(out, [weights, vectors]) {
    for (let d = 0; d < out.length; d++) {
      let sum = 0;
      for (let t = 0; t < weights.length; t++) sum += weights[t] * vectors[t * out.length + d];
      out[d] = sum;
    }
  },
  gradient: ({ apply, inputs: [weights, vectors], gradient }) => [
    () => apply(weightedSumWeightsGradient, [vectors, gradient], {}),
    () => apply(weightedSumVectorsGradient, [weights, gradient], {}),
  ],
  onnx(to, [weights, vectors]) {
    const [count, dim] = vectors.shape;
    return to.reshape(to.apply("BatchMatMul", to.reshape(weights.value(), [1, count]), vectors.value()), [dim]);
  },
});
