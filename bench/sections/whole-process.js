// From a file of a million rows to a saved model, beside PyTorch and beside Vowpal Wabbit.
import { createReadStream, createWriteStream, existsSync, renameSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { pipeline } from "node:stream/promises";
import { peer, raceProcesses, recloom } from "../racing.js";
import { generatedRows, mebibytes, workloadPath } from "../support.js";

const ROWS = 1_000_000;
const NUMBERS = 13;
const COLUMN_MARKS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLM";

/** The same 39 features in one namespace, as short as they can be written, with the numbers already in buckets. */
async function* vowpalLines(data) {
  const bucket = (cell) => Math.floor(2 * Math.log(Number(cell) + 3) ** 2);
  for await (const line of createInterface({ input: createReadStream(data) })) {
    const [label, ...cells] = line.split("\t");
    const features = cells.map((cell, column) => COLUMN_MARKS[column] + (column < NUMBERS ? bucket(cell) : cell));
    yield `${label === "1" ? 1 : -1} | ${features.join(" ")}\n`;
  }
}

async function vowpalText(data) {
  const path = data.replace(/tsv$/, "vw");
  if (!existsSync(path)) {
    await pipeline(vowpalLines(data), createWriteStream(`${path}.tmp`));
    renameSync(`${path}.tmp`, path);
  }
  return path;
}

function speedFigure(measure, [ours, theirs], target) {
  const ratio = theirs.seconds / ours.seconds;
  const value = `${ratio.toFixed(2)}x (${ours.seconds.toFixed(1)} s against ${theirs.seconds.toFixed(1)} s)`;
  return { measure, value, target: `${target}x or more`, met: ratio >= target };
}

export async function* measure(context) {
  const data = await generatedRows(context, ROWS);
  const [out, saved] = ["run", "peer-model"].map((name) => join(context.folder, name));
  const train = (...flags) => recloom("train", data, "--out", out, "--overwrite", "--quiet", ...flags);

  // Over a whole process, compiling costs the baseline more than it saves.
  const [ours, theirs] = await raceProcesses(
    await context.torch(),
    [train("--config", workloadPath(context, "widedeep")), await peer(context, "widedeep", data, "--save", saved)],
    [out, saved],
  );
  yield speedFigure("widedeep, from 1M rows to a saved model, over PyTorch", [ours, theirs], 2.5);
  yield {
    measure: "widedeep, from 1M rows to a saved model, peak memory",
    value: `${(ours.bytes / theirs.bytes).toFixed(2)}x (${mebibytes(ours.bytes)} against ${mebibytes(theirs.bytes)})`,
    target: "0.5x or less",
    met: ours.bytes <= theirs.bytes / 2,
  };

  const python = await context.vowpalWabbit();
  const results = await raceProcesses(
    python,
    [
      train("--model", "lr", "--set", "train.epochs=1", "--set", "train.batch_size=4096"),
      [
        python,
        "-m",
        "vowpalwabbit",
        "-b",
        "24",
        "--loss_function",
        "logistic",
        "--quiet",
        "-d",
        await vowpalText(data),
        "-f",
        saved,
      ],
    ],
    [out, saved],
  );
  yield speedFigure("lr, from 1M rows to a saved model, over Vowpal Wabbit", results, 1.5);
}
