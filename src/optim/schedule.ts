import type { Schedule } from "../config/schema.js";

/** What the base rates are multiplied by at a step, counted from 0: warm-up, plateau, quadratic decay, floor. */
export function rateFactor({ warmup_steps, decay_start_step, decay_steps }: Schedule, step: number): number {
  if (step < warmup_steps) return step / warmup_steps;
  if (decay_steps === 0 || step < decay_start_step) return 1;
  const left = decay_start_step + decay_steps - step;
  return left > 0 ? (left / decay_steps) ** 2 : 1 / decay_steps;
}
