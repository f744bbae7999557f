import { noAttributes } from "../../op.js";
import { defineElementwiseLoss } from "./loss.js";

/** Of a logit, against a label from 0 to 1. */
export const binaryCrossEntropy = defineElementwiseLoss({
  name: "binaryCrossEntropy",
  attributes: noAttributes,
  loss: (logit, label) => Math.max(logit, 0) - logit * label + Math.log1p(Math.exp(-Math.abs(logit))),
  derivative: (logit, label) => 1 / (1 + Math.exp(-logit)) - label,
});
