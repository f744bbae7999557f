import { defineOp, noAttributes } from "../../op.js";
import { constant } from "../leaves/constant.js";
import { exp } from "./exp.js";
import { multiply } from "./multiply.js";

/** The natural logarithm. */
export const log = defineOp({
  name: "log",
  arity: 1,
  attributes: noAttributes,
  shape: ([x]) => x,
  reference(out, [x]) {
    for (let i = 0; i < out.length; i++) out[i] = Math.log(x[i]);
  },
  gradient: ({ apply, result, gradient }) => [
    () => {
      const negated = apply(multiply, [result, apply(constant, [], { shape: result.shape, values: [-1] })], {});
      return apply(multiply, [gradient, apply(exp, [negated], {})], {});
    },
  ],
  onnx: (to, [x]) => to.apply("Log", x.value()),
});
