// Synthetic clicks from a planted model, whose true probabilities are known.
import { sigmoid } from "../../base/logits.js";
import { drawsByRow, effect } from "./random.js";

const DEVICES = ["phone", "tablet", "desktop", "tv"];

export interface PlantedRow {
  line: string;
  click: number;
  logit: number;
}

export function* plantedRows(rows: number, seed: number): Generator<PlantedRow> {
  for (const { uniform, powerLaw } of drawsByRow(rows, seed)) {
    const [user, item, site, device] = [
      powerLaw(50_000),
      powerLaw(5000),
      powerLaw(100),
      powerLaw(DEVICES.length + 1) - 1,
    ];
    const tags = Array.from({ length: Math.floor(4 * uniform()) }, () => powerLaw(200));
    const price = Math.round(100 * Math.exp(1 + 4 * uniform())) / 100;
    const views = uniform() < 0.1 ? undefined : powerLaw(500) - 1;
    const logit =
      -0.9 +
      0.8 * effect(1, user) +
      1.1 * effect(2, item) +
      0.5 * effect(3, site) +
      1.5 * effect(4, site) * effect(5, device) +
      0.4 * tags.reduce((total, tag) => total + effect(6, tag), 0) -
      0.4 * Math.log(price) +
      0.25 * Math.log1p(views ?? 0);
    const click = Number(uniform() < sigmoid(logit));
    const cells = [
      click,
      `u${user}`,
      `i${item}`,
      `s${site}`,
      DEVICES[device],
      tags.map((tag) => `t${tag}`).join("|"),
      price,
      views ?? "",
    ];
    yield { line: cells.join(","), click, logit };
  }
}

export function* clickLines(rows: number, seed: number): Generator<string> {
  yield "click,user,item,site,device,tags,price,views";
  for (const { line } of plantedRows(rows, seed)) yield line;
}
