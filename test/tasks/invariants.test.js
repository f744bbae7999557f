// Stopping a run, and where its embeddings are kept, change no bit of any task's results.
import fc from "fast-check";
import { expect, test } from "vitest";
import { evaluate, train } from "../../dist/index.js";
import { fit, siteTable } from "./support.js";

const ROWS = siteTable(
  "user,price,visits,kind,shown,clicks,click,buy",
  (site, uniform) => {
    const whole = (below) => Math.floor(below * uniform());
    const [shown, click] = [whole(20), uniform() < 0.4];
    const counts = [shown, whole(shown), Number(click), Number(click && uniform() < 0.5)];
    return [`u${whole(3000)}`, 100 * (site + uniform()), whole(2 + site), "abc"[whole(3)], ...counts];
  },
  { rows: 3000 },
);

const CONFIG = {
  labels: {
    price: { loss: "huber" },
    visits: { loss: "tweedie" },
    kind: {},
    clicks: { out_of: "shown" },
    click: {},
    buy: { after: "click" },
  },
  features: { user: { type: "id", dim: 32 } },
  model: { type: "mmoe", expert_hidden: [8], hidden: [8], dropout: 0.1, batch_norm: true, wide: true },
};
const STEPS = 40;
const upTo = (steps, more) => ({ ...CONFIG, ...more, train: { steps, batch_size: 100 } });

test("a run of every task that stops at any step, with a disk tier, ends as one that did neither", {
  tags: ["slow"],
}, async () => {
  const whole = await fit(ROWS, upTo(STEPS));
  const expected = await evaluate(whole.out, whole.data);
  const property = fc.asyncProperty(fc.integer({ min: 1, max: STEPS - 1 }), async (stop) => {
    const { out } = await fit(ROWS, upTo(stop, { embedding: { cache_mode: "ssd", memory_mb: 0.25 } }));
    const { tables } = await train({ train: { steps: STEPS } }, { out, resume: true, threads: 1 });
    expect(tables.find(({ name }) => name === "user").disk_bytes).toBeGreaterThan(0);
    expect(await evaluate(out, whole.data)).toEqual(expected);
  });
  await fc.assert(property, { seed: 1, numRuns: 3 });
});
