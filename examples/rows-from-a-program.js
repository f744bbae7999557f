// Trains on rows as a program makes them, exports the model, and ranks items with it: node rows-from-a-program.js
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { exportModel, train } from "recloom";
import { Predictor } from "recloom/serve";

const APPEAL = { news: 0.05, sport: 0.2, games: 0.5 };
const pick = (values) => values[Math.floor(Math.random() * values.length)];

/** Stands for a queue or a database cursor. */
async function* impressions() {
  for (let row = 0; row < 20_000; row++) {
    const item = pick(Object.keys(APPEAL));
    yield { item, device: pick(["phone", "desktop"]), click: Math.random() < APPEAL[item] };
  }
}

const folder = await mkdtemp(join(tmpdir(), "recloom-example-"));
const [modelDir, exportDir] = ["run", "models"].map((name) => join(folder, name));
await train(
  { data: { label: "click" }, model: { type: "dcnv2", hidden: [16] }, train: { epochs: 1, batch_size: 64 } },
  { rows: impressions(), out: modelDir },
);
await exportModel({ modelDir, exportDir });

const predictor = await Predictor.open(exportDir);
const instances = Object.keys(APPEAL).map((item) => ({ item }));
const { probabilities } = await predictor.predict({ context: { device: "phone" }, instances });
for (const [at, { item }] of instances.entries())
  console.log(`${item}: predicted ${probabilities.get("click")[at].toFixed(2)}, true ${APPEAL[item]}`);
await predictor.close();
await rm(folder, { recursive: true });
