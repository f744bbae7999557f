import type { Schedule } from "../config/schema.js";

/** `elapsed` is in steps since the decay began. The polynomial kinds end at 1/steps, so a run never stands still. */
function decayed({ decay = "quadratic", decay_steps, decay_rate = 0.5, staircase }: Schedule, elapsed: number): number {
  const periods = elapsed / decay_steps;
  if (decay === "exponential") return decay_rate ** (staircase ? Math.floor(periods) : periods);
  return periods < 1 ? ((decay_steps - elapsed) / decay_steps) ** (decay === "linear" ? 1 : 2) : 1 / decay_steps;
}

/** What the base rates are multiplied by at a step, counted from 0: warm-up, plateau, decay, floor. */
export function rateFactor(schedule: Schedule, step: number): number {
  const { warmup_steps, decay_start_step, decay_steps, min_factor = 0 } = schedule;
  if (step < warmup_steps) return step / warmup_steps;
  if (decay_steps === 0 || step < decay_start_step) return 1;
  return Math.max(min_factor, decayed(schedule, step - decay_start_step));
}
