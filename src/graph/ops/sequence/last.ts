import { defineOp } from "../../op.js";
import { distanceToEnd, isZero, paddingOf, sumWeighted } from "./padded.js";
import { fromPositions, sequenceOf, toPositions } from "./rules.js";

const sequenceLastGradient = defineOp({
  ...toPositions("sequenceLastGradient"),
  reference(out, [gradient]) {
    if (out.length > 0) out.set(gradient, out.length - gradient.length);
  },
});

/** An example's last position, or 0 if it has none. */
export const sequenceLast = defineOp({
  ...fromPositions("sequenceLast"),
  reference(out, [x]) {
    if (x.length > 0) out.set(x.subarray(x.length - out.length));
  },
  gradient: ({ apply, inputs: [x], gradient }) => [() => apply(sequenceLastGradient, [gradient], sequenceOf(x))],
  onnx: (to, [x]) => sumWeighted(to, x, isZero(to, distanceToEnd(to, paddingOf(x)))),
});
