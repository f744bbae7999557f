import { defineOp } from "../../op.js";
import { paddingOf, presence, scalar, sumWeighted } from "./padded.js";
import { fromPositions, sequenceOf, toPositions } from "./rules.js";

const sequenceMeanGradient = defineOp({
  ...toPositions("sequenceMeanGradient"),
  reference(out, [gradient]) {
    const length = out.length / gradient.length;
    for (let i = 0; i < out.length; i++) out[i] = gradient[i % gradient.length] / length;
  },
});

/** The mean of an example's positions, or 0 if it has none. */
export const sequenceMean = defineOp({
  ...fromPositions("sequenceMean"),
  reference(out, [x]) {
    for (let i = 0; i < x.length; i++) out[i % out.length] += x[i];
    const length = Math.max(1, x.length / out.length);
    for (let i = 0; i < out.length; i++) out[i] /= length;
  },
  gradient: ({ apply, inputs: [x], gradient }) => [() => apply(sequenceMeanGradient, [gradient], sequenceOf(x))],
  onnx(to, [x]) {
    const [sequence, one] = [paddingOf(x), scalar(to, 1)];
    const atLeastOne = to.apply("Add", to.apply("Relu", to.apply("Sub", sequence.lengths(), one)), one);
    return sumWeighted(to, x, to.apply("Div", presence(to, sequence), atLeastOne));
  },
});
