import { cpSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { Predictor } from "../../dist/serve/index.js";
import {
  damage,
  eventually,
  expectClose,
  keepAsking,
  openPredictor,
  post,
  ROWS,
  scoresOf,
  startServer,
  workshop,
} from "./support.js";

const { fit, publish, expected, path } = workshop();
let runs;
let wanted;

beforeAll(async () => {
  // The second has other columns, so that a request encoded for one cannot be scored by the other.
  runs = [await fit(), await fit({ features: { site: { type: "ignore" } }, model: { type: "widedeep" } })];
  wanted = await Promise.all(runs.map(expected));
});

test("versions are swapped in, taken back and replaced without a failed request", async () => {
  const exportDir = await publish(runs[0], "9");
  const server = await startServer(exportDir);
  const serves = (version) => eventually(() => expect(server.predictor.model.version).toBe(version));
  const stop = keepAsking(() => post(server, { instances: ROWS }));
  await publish(runs[1], "10", { exportDir });
  await serves("10");
  renameSync(join(exportDir, "10"), path());
  await serves("9");
  const answers = await stop();
  for (const { headers, predictions } of answers)
    expectClose({ click: predictions }, wanted[headers.get("recloom-version") - 9]);
  expect(new Set(answers.map(({ headers }) => headers.get("recloom-version")))).toEqual(new Set(["9", "10"]));

  await publish(runs[1], "9", { exportDir, clearExport: true });
  await eventually(async () => expectClose(await scoresOf(server.predictor), wanted[1]));
  expect(server.said).toEqual([]);
});

test("a broken version is refused once, and served when it has been mended", async () => {
  const exportDir = await publish(runs[0], "1");
  const predictor = await openPredictor(exportDir);
  const staged = join(await publish(runs[1], "2"), "2");
  const whole = readFileSync(join(staged, "table-0.blocks"));
  damage(join(staged, "table-0.blocks"));
  renameSync(staged, join(exportDir, "2"));
  await eventually(() => expect(predictor.said).toHaveLength(1));
  expect(predictor.said[0]).toMatch(/not serving .*\/2: .*table-0\.blocks is altered/);
  expectClose(await scoresOf(predictor), wanted[0]);

  writeFileSync(join(exportDir, "2/table-0.blocks"), whole);
  await eventually(() => expect(predictor.model.version).toBe("2"));
  expectClose(await scoresOf(predictor), wanted[1]);
  expect(predictor.statistics).toMatchObject({ loaded: 2, refused: 1 });
});

test("at the start, a broken version gives way to the one before, or is the error", async () => {
  const exportDir = await publish(runs[0], "1");
  cpSync(join(exportDir, "1"), join(exportDir, "2"), { recursive: true });
  writeFileSync(join(exportDir, "2/manifest.json"), "{");
  const predictor = await openPredictor(exportDir);
  expect([predictor.model.version, predictor.said]).toEqual([
    "1",
    [expect.stringMatching(/2\/manifest.json is cut off/)],
  ]);

  damage(join(exportDir, "1/dense.safetensors"));
  await expect(Predictor.open(exportDir)).rejects.toMatchObject({
    name: "InputError",
    message: expect.stringMatching(/2\/manifest.json is cut off/),
  });
});

test("a version whose tables are paged from disk outlives its folder", async () => {
  const exportDir = await publish(runs[0]);
  const predictor = await openPredictor(exportDir, { cacheMb: 0.002 });
  rmSync(exportDir, { recursive: true });
  expectClose(await scoresOf(predictor), wanted[0]);
});
