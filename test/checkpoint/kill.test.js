import { expect, test } from "vitest";
import { killAndResume } from "../../scripts/kill-and-resume.js";

test("runs killed at random moments, also in the middle of a save, end bit-identical to an unbroken one", async () => {
  // It throws on any difference.
  const { insideSave, runs } = await killAndResume(4);
  expect(insideSave).toBeGreaterThan(0);
  expect(runs).toBeGreaterThan(1);
});
