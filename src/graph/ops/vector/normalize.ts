import { z } from "zod";
import { defineOp, requireAxes, type Values } from "../../op.js";

/** `epsilon` is added to the variance. */
const attributes = z.strictObject({ epsilon: z.number().positive() });

function meanAndDeviation(x: Values, epsilon: number): [mean: number, deviation: number] {
  let [total, squares] = [0, 0];
  for (const value of x) total += value;
  const mean = total / x.length;
  for (const value of x) squares += (value - mean) ** 2;
  return [mean, Math.sqrt(squares / x.length + epsilon)];
}

/** Takes the input, and the result's gradient. */
const normalizeGradient = defineOp({
  name: "normalizeGradient",
  arity: 2,
  attributes,
  shape: ([x]) => x,
  reference(out, [x, gradient], { attributes: { epsilon } }) {
    const [mean, deviation] = meanAndDeviation(x, epsilon);
    const result = (i: number): number => (x[i] - mean) / deviation;
    let [meanGradient, meanProduct] = [0, 0];
    for (let i = 0; i < out.length; i++) {
      meanGradient += gradient[i] / out.length;
      meanProduct += (gradient[i] * result(i)) / out.length;
    }
    for (let i = 0; i < out.length; i++) out[i] = (gradient[i] - meanGradient - result(i) * meanProduct) / deviation;
  },
});

/** Shifts and scales a vector to a mean of 0 and a variance of 1: a layer norm, before its gain and bias. */
export const normalize = defineOp({
  name: "normalize",
  arity: 1,
  attributes,
  shape: ([x]) => requireAxes("normalize", x, 1),
  reference(out, [x], { attributes: { epsilon } }) {
    const [mean, deviation] = meanAndDeviation(x, epsilon);
    for (let i = 0; i < out.length; i++) out[i] = (x[i] - mean) / deviation;
  },
  gradient: ({ apply, inputs: [x], gradient, attributes }) => [
    () => apply(normalizeGradient, [x, gradient], attributes),
  ],
  onnx(to, [x], { epsilon }) {
    const [width, smallest] = [x.shape[0], epsilon].map((value) => to.floats(Float32Array.of(value), [1]));
    const meanOf = (values: string): string => to.apply("Div", to.reduce("Sum", values), width);
    const centered = to.apply("Sub", x.value(), meanOf(x.value()));
    const variance = meanOf(to.apply("Mul", centered, centered));
    return to.apply("Div", centered, to.apply("Sqrt", to.apply("Add", variance, smallest)));
  },
});
