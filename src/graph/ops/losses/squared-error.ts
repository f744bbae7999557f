import { noAttributes } from "../../op.js";
import { defineElementwiseLoss } from "./loss.js";

/** Half the squared difference. */
export const squaredError = defineElementwiseLoss({
  name: "squaredError",
  attributes: noAttributes,
  loss: (prediction, label) => 0.5 * (prediction - label) ** 2,
  derivative: (prediction, label) => prediction - label,
});
