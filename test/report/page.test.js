import { readFileSync, rmSync } from "node:fs";
import { expect, test } from "vitest";
import { report, train } from "../../dist/index.js";
import { recloom, scratch } from "../support/run.js";
import { sharedBrowser } from "./browser.js";
import { configFor } from "./support.js";

const CHARTS = [
  "Loss",
  "AUC",
  "ROC curve",
  "Calibration",
  "Score distribution",
  "Growth",
  "Hit rate",
  "Learning rates",
  "Throughput",
];

const open = sharedBrowser();

/** The charts that have the given colour on their canvas. */
function chartsWith(page, color) {
  return page.$$eval(
    ".chart",
    (boxes, wanted) =>
      boxes
        .filter((box) => {
          const canvas = box.querySelector("canvas");
          const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
          return data.some(
            (_, at) =>
              at % 4 === 0 && data[at + 3] > 150 && wanted.every((part, of) => Math.abs(data[at + of] - part) < 6),
          );
        })
        .map((box) => box.ariaLabel),
    color,
  );
}

test("the report of a run draws every chart, fetches nothing, and keeps users' names as text", async (context) => {
  const { file } = scratch();
  const names = ["<script>", '</script><img src=x onerror="alert(1)">', "__proto__", "<!--<b>y&amp;"];
  const result = await train(configFor(file, {}, names), { out: file("<i>run") });
  const { page, troubles } = await open(context, result.report, { viewport: { width: 360, height: 700 } });
  expect(await chartsWith(page, [0x3b, 0x7d, 0xe0])).toEqual(CHARTS);
  expect(await page.textContent("h1")).toBe("<i>run");
  expect(await page.locator(".tiles dd").first().textContent()).toBe(result.eval.auc.toFixed(4));
  expect(await page.locator("h2").allTextContents()).toEqual([
    "Training",
    `Predicting ${names[3]}`,
    "Embedding tables",
    "Schedule and speed",
    "Where the time went",
    "Config",
  ]);
  expect(await page.locator(".card:has-text('Which features') li > span").allTextContents()).toEqual(names.slice(0, 3));
  await page.locator("[aria-label=Growth] .u-over").hover();
  expect(await page.locator("[aria-label=Growth] .tip span").allTextContents()).toEqual([
    "all tables",
    "<script>",
    "__proto__",
  ]);
  expect(await page.locator("img").count()).toBe(0);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);
  expect(troubles).toEqual([]);
});

test("runs stand side by side, one that has not ended among them", async (context) => {
  const { file, folder } = scratch();
  await train(configFor(file), { out: file("a/run") });
  await train(configFor(file, { batch_size: 40 }), { out: file("b/run") });
  await train(configFor(file, { steps: 60 }), { out: file("c/run") });
  rmSync(file("c/run/summary.json"));
  const { stdout } = await recloom(["report", "a/run", "b/run", "c/run", "--json"], { cwd: folder });
  expect(JSON.parse(stdout)).toEqual({ out: "report.html", runs: ["a/run", "b/run", "c/run"] });
  const { page, troubles } = await open(context, file("report.html"), { colorScheme: "dark" });
  expect(await chartsWith(page, [0xe8, 0x79, 0x2b])).toEqual(expect.arrayContaining(["Loss", "AUC", "ROC curve"]));
  expect(await page.locator(".notice").allTextContents()).toEqual([
    expect.stringMatching(/^c\/run has not ended.* 60\./),
  ]);
  expect(await page.locator(".settings tr:has-text('train.batch_size') td").allTextContents()).toEqual([
    "20",
    "40",
    "20",
  ]);
  expect(await page.evaluate(() => getComputedStyle(document.body).backgroundColor)).toBe("rgb(15, 19, 25)");
  expect(troubles).toEqual([]);
});

test("report replaces only its own pages, names what is no run, and warns of damaged files", async () => {
  const { file, folder } = scratch();
  await train(configFor(file, { steps: 5 }), { out: file("run") });
  expect(await report(file("run"))).toEqual({ out: file("run/report.html"), runs: ["run"] });
  const out = file("mine.html", "<p>mine");
  await expect(report(file("run"), { out })).rejects.toThrow(/mine.html exists; add `overwrite`/);
  await expect(report(folder)).rejects.toThrow(/has no metrics of a run/);
  await expect(report(file("train.csv"))).rejects.toMatchObject({ name: "InputError" });

  const [first, ...others] = readFileSync(file("run/metrics.jsonl"), "utf8").split("\n");
  file("run/metrics.jsonl", `\ufeff${[first, first, '{"step": "x"}', ...others].join("\r\n")}`);
  file("run/summary.json", '{"format":"recloom-summary","version":2}');
  const lines = [];
  await report(file("run"), { out, overwrite: true, log: (line, kind) => kind || lines.push(line) });
  expect(lines).toEqual([
    expect.stringMatching(/metrics.jsonl has lines .*: 2, 3\.$/),
    expect.stringMatching(/summary.json is damaged/),
  ]);
  expect(readFileSync(out, "utf8")).toContain("5 steps");
});
