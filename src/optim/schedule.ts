// The config's [schedule] section, and the learning rates that it gives.
import { z } from "zod";
import { InputError } from "../base/errors.js";
import { whole } from "../base/setting-types.js";

export const scheduleSchema = z.strictObject({
  warmup_steps: whole(0).default(0).describe("Steps over which the rates rise from 0."),
  decay_start_step: whole(0)
    .optional()
    .describe("The step at which they start to fall. Default: when the warm-up ends."),
  decay_steps: whole(0).default(0).describe("Steps over which they fall; with 0 they never do."),
  decay: z.enum(["quadratic", "linear", "exponential"]).default("quadratic").describe("How they fall."),
  decay_rate: z
    .number()
    .positive()
    .max(1)
    .default(0.5)
    .describe("Of `exponential`: the factor for each `decay_steps`."),
  staircase: z.boolean().default(false).describe("Of `exponential`: fall only at whole periods."),
  fit_on_resume: z
    .boolean()
    .default(false)
    .describe(
      "When a resumed run adds files or epochs, start the decay again and fit it, and `train.eval_every`, to those.",
    ),
  min_factor: z.number().min(0).max(1).default(0).describe("The least share of the base rates that they fall to."),
});

export type ScheduleConfig = z.input<typeof scheduleSchema>;
export type Schedule = Required<z.output<typeof scheduleSchema>>;

export function resolveSchedule(config: ScheduleConfig = {}): Schedule {
  if (config.decay_start_step !== undefined && config.decay_steps === undefined) {
    throw new InputError(
      "schedule.decay_start_step is set, but not how long the decay lasts; set schedule.decay_steps",
    );
  }
  const schedule = scheduleSchema.parse(config);
  return { ...schedule, decay_start_step: schedule.decay_start_step ?? schedule.warmup_steps };
}

/** `elapsed` is in steps since the decay began. The polynomial kinds end at 1/steps, so a run never stands still. */
function decayed({ decay, decay_steps, decay_rate, staircase }: Schedule, elapsed: number): number {
  const periods = elapsed / decay_steps;
  if (decay === "exponential") return decay_rate ** (staircase ? Math.floor(periods) : periods);
  return periods < 1 ? ((decay_steps - elapsed) / decay_steps) ** (decay === "linear" ? 1 : 2) : 1 / decay_steps;
}

/** What the base rates are multiplied by at a step, counted from 0: warm-up, plateau, decay, floor. */
export function rateFactor(schedule: Schedule, step: number): number {
  const { warmup_steps, decay_start_step, decay_steps, min_factor } = schedule;
  if (step < warmup_steps) return step / warmup_steps;
  if (decay_steps === 0 || step < decay_start_step) return 1;
  return Math.max(min_factor, decayed(schedule, step - decay_start_step));
}
