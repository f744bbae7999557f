import { expect, test } from "vitest";
import { clicks, plainConfig } from "../checkpoint/clicks.js";
import { fit, workspace } from "../checkpoint/support.js";
import { recloom } from "../support/run.js";

test("a second word after --eval is refused, unless it is the first training data", async () => {
  const { data, out, file, configFile } = workspace();
  const held = file("held.csv", clicks(40));
  for (const flag of [["--eval", held], [`--eval=${held}`]]) {
    const { code, stderr } = await recloom(["train", data, "--out", out, ...flag, held]);
    expect([code, stderr]).toEqual([2, expect.stringContaining("quote the glob or repeat --eval")]);
  }
  const { stdout } = await recloom([
    "train",
    "-c",
    configFile(plainConfig()),
    "--out",
    out,
    "--json",
    "--eval",
    held,
    data,
  ]);
  expect(JSON.parse(stdout)).toMatchObject({ rows: 400, eval: { rows: 40 } });
});

test("a path that cannot be looked at is a wrong call, without a stack trace", async () => {
  const { data, out, file } = workspace();
  await fit(plainConfig(data), out);
  const long = file("x".repeat(300));
  for (const args of [
    ["inspect", long],
    ["inspect", `${data}/inside`],
    ["predict", out, long],
    ["predict", out, data, "--out", long],
  ]) {
    const { code, stderr } = await recloom(args);
    expect([code, stderr]).toEqual([2, expect.stringMatching(/^recloom: cannot (read|write) .*\n$/)]);
  }
});
