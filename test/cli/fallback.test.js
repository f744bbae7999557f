import { spawnSync } from "node:child_process";
import { cpSync, existsSync, symlinkSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { synth } from "../../dist/index.js";
import { probabilities, recloom, scratch } from "../support/run.js";

const inRoot = (name) => fileURLToPath(new URL(`../../${name}`, import.meta.url));

test("with no compiler the install step succeeds, and the TypeScript kernels train the same model and say so", async () => {
  const { file } = scratch();
  for (const name of ["package.json", "assets", "dist", "native", "scripts"])
    cpSync(inRoot(name), file(name), { recursive: true });
  symlinkSync(inRoot("node_modules"), file("node_modules"));
  const env = { ...process.env, CXX: file("no-compiler"), RECLOOM_ADDON: "", RECLOOM_KERNELS: "" };
  const node = (...args) => spawnSync(process.execPath, args, { env, encoding: "utf8" });
  expect(node(file("scripts/build-addon.js"), "--if-possible")).toMatchObject({
    status: 0,
    stderr: expect.stringMatching(/not built/),
  });

  await synth(file("a.csv"), { rows: 300 });
  const args = (out) => [
    "train",
    file("a.csv"),
    "--out",
    file(out),
    "--set",
    "model.hidden=[8]",
    "--set",
    "train.epochs=1",
    "--json",
    "--quiet",
  ];
  const slow = node(file("dist/cli/main.js"), ...args("slow"));
  expect(JSON.parse(slow.stdout).kernels).toBe("typescript");
  expect(slow.stderr).toMatch(/^Running the slow TypeScript kernels: the native addon is not built.*\n$/);
  await recloom(args("fast"));
  const expected = await probabilities(file("fast"), file("a.csv"));
  for (const [row, p] of (await probabilities(file("slow"), file("a.csv"))).entries())
    expect(p).toBeCloseTo(expected[row], 3);
});

test("RECLOOM_KERNELS with an unknown name is refused", async () => {
  const { file } = scratch();
  const result = await recloom(["demo", "--out", file("run")], { env: { RECLOOM_KERNELS: "sse9" } });
  expect(result).toMatchObject({ code: 2, stderr: expect.stringMatching(/RECLOOM_KERNELS is "sse9".*typescript/) });
  expect(existsSync(file("run"))).toBe(false);
});
