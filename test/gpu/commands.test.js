import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { evaluate, exportModel, predict } from "../../dist/index.js";
import { plainConfig } from "../checkpoint/clicks.js";
import { scores, workspace } from "../checkpoint/support.js";
import { expectClose } from "../native/support.js";
import { workspace as logWorkspace, walks } from "../retrieval/logs.js";
import { recloom } from "../support/run.js";
import { fit, theGpu } from "./support.js";

test("train, eval and predict take --device gpu, and doctor shows the adapter", async () => {
  const { data, out, configFile } = workspace(100);
  const flags = ["--device", "gpu", "--threads", "1"];
  const config = configFile(plainConfig(data, { train: { precision: "mixed", dump_steps: [1] } }));
  const trained = await recloom(["train", "-c", config, "--out", out, "--json", "--profile", ...flags]);
  const { device, steps, profile } = JSON.parse(trained.stdout);
  expect([trained.code, device, steps]).toEqual([0, "gpu", 5]);
  expect(trained.stderr).toMatch(/has no effect on a GPU.*GPU: \w/s);
  for (const label of ["table look-up", "hidden.0 forward", "hidden.0 backward", "row update"])
    expect(profile.ops[label], label).toBeGreaterThan(0);
  expect(readdirSync(out, { recursive: true }).filter((name) => name.endsWith(".npz"))).toHaveLength(1);
  expect(readFileSync(`${out}/config.toml`, "utf8")).not.toMatch(/device/);

  const evaluated = await recloom(["eval", out, data, "--json", ...flags]);
  expect(JSON.parse(evaluated.stdout).logloss).toBeCloseTo((await evaluate(out, data)).logloss, 5);
  const lines = (await recloom(["predict", out, data, ...flags])).stdout.trim().split("\n");
  expectClose(lines.slice(1).map(Number), await scores(out, data), 1e-5);
  expect((await recloom(["doctor"])).stdout).toMatch(/^GPU +\w.*; buffers up to [\d.]+ [MG]iB, workgroups up to/m);
});

test("a software adapter is refused unless it is asked for", async (context) => {
  const { data, out } = workspace(100);
  if (!(await recloom(["doctor"])).stdout.includes("in software")) context.skip("this adapter is a real GPU");
  const { code, stderr } = await recloom(["train", data, "--out", out, "--device", "gpu"], {
    env: { RECLOOM_GPU_SOFTWARE: "" },
  });
  expect([code, stderr]).toEqual([
    2,
    expect.stringMatching(/runs in software.*install the GPU's driver.*RECLOOM_GPU_SOFTWARE=1/),
  ]);
});

test("exports, explanations and a recommender's lists are scored on the GPU, as on the CPU", async () => {
  const { data, file, out } = workspace(60);
  await fit(out, [plainConfig(data)]);
  const { path } = await exportModel({ modelDir: out, exportDir: file("export"), gate: false });
  const events = logWorkspace(walks(), { model: { type: "sasrec" } });
  const recommender = (await fit(file("recommender"), [events.config])).out;
  const later = events.csv(walks({ seed: 2, from: 100 }));
  const calls = [
    (options) => scores(path, data, options),
    async (options) => {
      for await (const { explanations } of predict(out, [{ user: "u1", item: 3, price: 5 }], {
        explain: true,
        ...options,
      }))
        return JSON.stringify(explanations.get("label"))
          .match(/-?\d+\.\d+(e-\d+)?/g)
          .map(Number);
    },
    async (options) => [(await evaluate(recommender, later, options)).ndcg_at_10],
  ];
  const { counters } = await theGpu();
  for (const call of calls) {
    const before = counters.dispatches;
    expectClose(await call({ device: "gpu" }), await call({}), 1e-4);
    expect(counters.dispatches).toBeGreaterThan(before);
  }
});
