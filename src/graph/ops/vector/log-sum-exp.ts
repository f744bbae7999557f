import { defineOp, noAttributes, requireAxes } from "../../op.js";
import { multiply } from "../elementwise/multiply.js";
import { shiftedExpSum, softmax } from "./softmax.js";
import { broadcast } from "./sum.js";

/** log(sum(exp(x))) of a vector, without overflow. */
export const logSumExp = defineOp({
  name: "logSumExp",
  arity: 1,
  attributes: noAttributes,
  shape([x]) {
    if (requireAxes("logSumExp", x, 1)[0] === 0) throw new RangeError("logSumExp needs at least one column");
    return [1];
  },
  reference(out, [x]) {
    const [largest, total] = shiftedExpSum(x);
    out[0] = largest + Math.log(total);
  },
  gradient: ({ apply, inputs: [x], gradient }) => [
    () => apply(multiply, [apply(broadcast, [gradient], { width: x.width }), apply(softmax, [x], {})], {}),
  ],
  onnx(to, [x]) {
    const largest = to.reduce("Max", x.value());
    const total = to.reduce("Sum", to.apply("Exp", to.apply("Sub", x.value(), largest)));
    return to.apply("Add", largest, to.apply("Log", total));
  },
});
