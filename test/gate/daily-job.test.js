import { expect, test } from "vitest";
import { playDays } from "../../scripts/daily-job.js";

test("a week of a daily job fails no request, and serves no model that fails the gate", {
  tags: ["slow"],
}, async () => {
  const week = [undefined, "swapped", "kill", "otherClicks", "highRate", "rollbackAndWait", undefined];
  // It throws on either.
  const { published, refused, held, rollbacks } = await playDays(week, { seed: 1, newColumnFrom: 4, pauseMs: 60 });
  expect({ published, refused, held, rollbacks }).toEqual({ published: 4, refused: 5, held: 1, rollbacks: 1 });
});
