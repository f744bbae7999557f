import { defineOp, noAttributes, sameShape } from "../../op.js";
import { lengthened, requireNoSequence, requireSequence } from "../../sequence.js";
import { sizeOf } from "../../tensor.js";
import { sequenceLast } from "./last.js";
import { counting, isZero, paddingOf, presence } from "./padded.js";
import { requireColumns } from "./rules.js";

/** All positions but the one that was appended. */
const sequenceAppendGradient = defineOp({
  name: "sequenceAppendGradient",
  arity: 1,
  attributes: noAttributes,
  shape: ([gradient]) => gradient,
  sequence: ([gradient]) => lengthened(requireSequence("sequenceAppendGradient", gradient), -1),
  reference: (out, [gradient]) => out.set(gradient.subarray(0, out.length)),
});

/** A sequence, and then an example's value as one more position. */
export const sequenceAppend = defineOp({
  name: "sequenceAppend",
  arity: 2,
  attributes: noAttributes,
  shape: (inputs) => requireColumns("sequenceAppend", sameShape("sequenceAppend", inputs)),
  sequence([x, value]) {
    requireNoSequence("sequenceAppend", value);
    return lengthened(requireSequence("sequenceAppend", x), 1);
  },
  reference(out, [x, value]) {
    out.set(x);
    out.set(value, x.length);
  },
  gradient: ({ apply, gradient }) => [
    () => apply(sequenceAppendGradient, [gradient], {}),
    () => apply(sequenceLast, [gradient], {}),
  ],
  onnx(to, [x, value]) {
    const { lengths, maxLength } = paddingOf(x);
    const [count, width] = [maxLength + 1, sizeOf(x.shape)];
    // The value also serves as the padding that makes room for it.
    const joined = to.concat([to.reshape(x.value(), [maxLength * width]), to.reshape(value.value(), [width])]);
    const isOld = to.reshape(presence(to, { lengths, maxLength: count }), [count, 1]);
    const isNew = to.reshape(isZero(to, to.apply("Sub", lengths(), counting(to, 0, count))), [count, 1]);
    const old = to.apply("Mul", isOld, to.reshape(joined, [count, width]));
    return to.reshape(to.apply("Add", old, to.apply("Mul", isNew, to.reshape(value.value(), [1, width]))), x.shape);
  },
});
