import { expect, test } from "vitest";
import { killAndResume } from "../../scripts/kill-and-resume.js";

test("runs killed at random moments end bit-identical to an unbroken one", async () => {
  // It throws on any difference.
  const { kills, runs } = await killAndResume(4);
  expect(kills).toBe(4);
  expect(runs).toBeGreaterThan(0);
});
