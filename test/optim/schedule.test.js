import { expect, test } from "vitest";
import { rateFactor, resolveSchedule } from "../../dist/optim/schedule.js";
import { expectClose, range } from "../native/support.js";

const factorsAt = (schedule, steps) => steps.map((step) => rateFactor(resolveSchedule(schedule), step));

test("the rate rises, holds, falls as a square and ends at 1/D", () => {
  const factors = factorsAt({ warmup_steps: 4, decay_start_step: 6, decay_steps: 5 }, range(13));
  expectClose(factors, [0, 0.25, 0.5, 0.75, 1, 1, 1, 0.64, 0.36, 0.16, 0.04, 0.2, 0.2], 1e-12);
});

test("the long schedule", () => {
  const schedule = { warmup_steps: 2750, decay_start_step: 49_315, decay_steps: 27_772 };
  const factors = factorsAt(schedule, [0, 275, 2750, 49_315, 63_201, 77_086, 77_087, 1e6]);
  expectClose(factors, [0, 0.1, 1, 1, 0.25, 1 / 771_283_984, 1 / 27_772, 1 / 27_772], 1e-12);
});

test("each part may be left out", () => {
  expect(factorsAt({}, [0, 1, 1e6])).toEqual([1, 1, 1]);
  expect(factorsAt({ warmup_steps: 2 }, [0, 1, 2, 1e6])).toEqual([0, 0.5, 1, 1]);
  expect(factorsAt({ decay_steps: 4 }, [0, 1, 2, 3, 4])).toEqual([1, 0.5625, 0.25, 0.0625, 0.25]);
  expect(factorsAt({ warmup_steps: 2, decay_steps: 4 }, [1, 2, 3])).toEqual([0.5, 1, 0.5625]);
});

test("linear and exponential decay, with a floor", () => {
  expect(factorsAt({ decay: "linear", decay_steps: 4 }, range(6))).toEqual([1, 0.75, 0.5, 0.25, 0.25, 0.25]);
  expect(factorsAt({ decay: "linear", decay_steps: 4, min_factor: 0.6 }, range(3))).toEqual([1, 0.75, 0.6]);
  const halving = { decay: "exponential", decay_start_step: 1, decay_steps: 2, decay_rate: 0.25 };
  expect(factorsAt(halving, range(6))).toEqual([1, 1, 0.5, 0.25, 0.125, 0.0625]);
  expect(factorsAt({ ...halving, staircase: true, min_factor: 0.1 }, range(6))).toEqual([1, 1, 1, 0.25, 0.25, 0.1]);
});
