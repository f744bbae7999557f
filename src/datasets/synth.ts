// Synthetic clicks from a planted model, whose true probabilities are known.

import { sigmoid } from "../base/logits.js";
import type { CallOptions } from "../base/progress.js";
import { requireWhole } from "../base/whole-number.js";
import { deriveSeed, hashId, randomWord } from "../native/hash.js";
import { writeOutput } from "../storage/output-file.js";

const HEADER = "click,user,item,site,device,tags,price,views";
const DEVICES = ["phone", "tablet", "desktop", "tv"];

export interface PlantedRow {
  line: string;
  click: number;
  logit: number;
}

/** A fixed effect between -1 and 1. It does not depend on the seed, so all files share one planted model. */
function effect(kind: number, id: number): number {
  return hashId(id, kind, 0) / 2 ** 31 - 1;
}

export function* plantedRows(rows: number, seed: number): Generator<PlantedRow> {
  const stream = deriveSeed(seed, "synth");
  for (let row = 0; row < rows; row++) {
    const rowSeed = hashId(row, row / 2 ** 32, stream);
    let draws = 0;
    const uniform = (): number => randomWord(rowSeed, draws++) / 2 ** 32;
    const powerLaw = (size: number): number => Math.floor(size ** uniform());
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

export interface SynthOptions extends CallOptions {
  /** Default 100,000. */
  rows?: number;
  /** Chooses the rows. Default 1. */
  seed?: number;
  overwrite?: boolean;
}

export function* synthText({ rows = 100_000, seed = 1, signal, onProgress }: SynthOptions): Generator<string> {
  requireWhole("rows", rows, 1);
  requireWhole("seed", seed, 0);
  let lines = [HEADER];
  let done = 0;
  for (const { line } of plantedRows(rows, seed)) {
    done++;
    if (lines.push(line) < 4096) continue;
    signal?.throwIfAborted();
    onProgress?.({ task: "Making rows", done, total: rows, unit: "row" });
    yield `${lines.join("\n")}\n`;
    lines = [];
  }
  if (lines.length > 0) yield `${lines.join("\n")}\n`;
}

/** Writes synthetic clicks as CSV, gzipped if the name ends in `.gz`. The label is `click`. */
export function synth(path: string, options: SynthOptions = {}): Promise<void> {
  return writeOutput(path, synthText(options), { replace: options.overwrite ?? false, log: options.log ?? (() => {}) });
}
