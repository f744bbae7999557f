import { z } from "zod";
import { defineElementwiseLoss } from "./loss.js";

/** Half the squared difference up to `delta`, and linear beyond it. */
export const huber = defineElementwiseLoss({
  name: "huber",
  attributes: z.strictObject({ delta: z.number().positive() }),
  loss(prediction, label, { delta }) {
    const distance = Math.abs(prediction - label);
    return distance <= delta ? 0.5 * distance ** 2 : delta * (distance - 0.5 * delta);
  },
  derivative: (prediction, label, { delta }) => Math.max(-delta, Math.min(delta, prediction - label)),
});
