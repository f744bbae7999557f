// What a run records and draws for each kind of task.
import { expect, test } from "vitest";
import { predict, train } from "../../dist/index.js";
import { scratch } from "../support/run.js";
import { sharedBrowser } from "./browser.js";
import { GENRES, historyOf, summaryOf, tasksCsv } from "./support.js";

const open = sharedBrowser();

async function trained(labels, settings = {}) {
  const { file } = scratch();
  const data = { train: file("train.csv", tasksCsv(3000, labels)), eval: file("test.csv", tasksCsv(1000, labels, 2)) };
  const config = {
    data: { ...data, label: labels },
    labels: settings,
    model: { type: "dcnv2", hidden: [16], embedding_dim: 4 },
    optimizer: { dense: { lr: 0.02 } },
    train: { batch_size: 50, epochs: 2, eval_every: 40 },
  };
  return { ...(await train(config, { out: file("run") })), testFile: data.eval };
}

const chartTitles = (page) => page.$$eval(".chart:has(canvas)", (boxes) => boxes.map((box) => box.ariaLabel));

test("a mixed model's report has each task's charts and tables, and keeps class names as text", async (context) => {
  const labels = ["spent", "genre", "click", "visits"];
  const result = await trained(labels, { visits: { loss: "poisson" } });
  const { curves, importance } = summaryOf(result.out);
  expect(historyOf(result.out).at(-1).eval.tasks).toEqual(result.eval.tasks);
  expect(importance.map(({ loss, columns }) => [loss, columns[0].name])).toEqual([
    ["squared loss", "shop"],
    ["log loss", "shop"],
    ["log loss", "shop"],
    ["Poisson loss", "shop"],
  ]);
  const { confusion } = curves[1];
  const correct = confusion.rows.reduce((total, row, at) => total + row[at], 0);
  expect(correct / 1000).toBe(result.eval.tasks.genre.accuracy);
  const predicted = [];
  for await (const { values } of predict(result.out, result.testFile)) predicted.push(...values.get("spent"));
  const lowest = predicted.sort((a, b) => a - b).slice(0, curves[0].quantiles.rows[0]);
  expect(curves[0].quantiles.predicted[0] / (lowest.reduce((a, b) => a + b) / lowest.length)).toBeCloseTo(1, 5);

  const { page, troubles } = await open(context, result.report, { viewport: { width: 360, height: 700 } });
  const regression = ["Predicted against observed", "Residuals"];
  expect((await chartTitles(page)).slice(0, -4)).toEqual([
    ...["Loss", "AUC", "Accuracy", "Log loss", "RMSE of spent", "RMSE of visits", "MAE of spent", "MAE of visits"],
    ...[...regression, "ROC curve", "Calibration", "Score distribution", ...regression],
  ]);
  expect(
    (await page.locator(".tiles dd").allTextContents()).slice(0, 2).map((text) => Number(text.replace(",", ""))),
  ).toEqual([result.eval.rmse, result.eval.mae].map((value) => expect.closeTo(value, -0.5)));
  expect((await page.locator(".confusion tbody th").allTextContents()).sort()).toEqual(GENRES.toSorted());
  expect(await page.locator(".card:has(h3:text('Each class')) tbody th").first().textContent()).toBe(GENRES[0]);
  expect(await page.locator("img").count()).toBe(0);
  expect(await page.innerText("main")).not.toMatch(/NaN|undefined|Infinity/);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);
  expect(troubles).toEqual([]);
});
