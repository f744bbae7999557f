import { expect, test } from "vitest";
import { evaluate, train } from "../../dist/index.js";
import { scratch } from "../support/run.js";
import { siteTable } from "../tasks/support.js";
import { callsOn } from "./support.js";

const LABELS = {
  price: { weight: "w" },
  visits: { loss: "poisson" },
  kind: {},
  clicks: { out_of: "shown" },
  click: {},
  buy: { after: "click" },
};

/** Prices and kinds are often missing, so the ranks' shares of a batch hold different numbers of them. */
function cells(site, uniform) {
  const sometimes = (cell) => (uniform() < 0.4 ? "" : cell);
  const whole = (below) => Math.floor(below * uniform());
  const [shown, click] = [whole(20), uniform() < 0.2 + 0.08 * site];
  return [
    sometimes(1000 * (site + uniform())),
    1 + whole(4),
    whole(2 + site),
    sometimes("abc"[(site + whole(1.3)) % 3]),
    shown,
    whole((shown * site) / 8),
    Number(click),
    Number(click && uniform() < 0.5),
  ];
}

test("2 ranks train every task to the metrics that one process reaches", async (context) => {
  const { file } = scratch();
  const data = file("rows.csv", siteTable("price,w,visits,kind,shown,clicks,click,buy", cells, { rows: 1010 }));
  const config = {
    data: { train: data, eval: data, shuffle_rows: 0 },
    labels: LABELS,
    model: { type: "widedeep", hidden: [8], embedding_dim: 4 },
    optimizer: { dense: { lr: 0.02 } },
    train: { epochs: 3, batch_size: 50 },
  };
  const alone = (await train(config, { out: file("one"), threads: 1 })).eval.tasks;
  expect(alone.price.r2).toBeGreaterThan(0.9);
  expect(alone.kind.accuracy).toBeGreaterThan(0.7);

  const ranks = await callsOn(context, 2, { trained: ["train", config, { out: file("two") }] });
  for (const { tasks } of [...ranks.map(({ trained }) => trained.eval), await evaluate(file("two"), data)]) {
    for (const [label, figures] of Object.entries(alone)) {
      for (const [name, figure] of Object.entries(figures)) {
        if (figure === null) expect(tasks[label][name], `${name} of ${label}`).toBeNull();
        else expect(tasks[label][name] / figure, `${name} of ${label}`).toBeCloseTo(1, 3);
      }
    }
  }
});
