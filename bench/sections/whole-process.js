// From a file of a million rows to a saved model, beside PyTorch and beside Vowpal Wabbit.
import { createReadStream, rmSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { inSeconds, mebibytes, medianOf, ratio } from "../support/figures.js";
import { pytorchCommand, TURNS } from "../support/pytorch.js";
import { CRITEO_NUMBERS, cachedFile, criteoRows } from "../support/rows.js";
import { alternate, commandLine, runScript, workloadPath } from "../support/runs.js";

const ROWS = 1_000_000;
const COLUMN_MARKS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLM";

/** The same 39 features in one namespace, as short as they can be written, with the numbers already in buckets. */
async function* vowpalLines(data) {
  const bucket = (cell) => Math.floor(2 * Math.log(Number(cell) + 3) ** 2);
  for await (const line of createInterface({ input: createReadStream(data) })) {
    const [label, ...cells] = line.split("\t");
    const features = cells.map(
      (cell, column) => COLUMN_MARKS[column] + (column < CRITEO_NUMBERS ? bucket(cell) : cell),
    );
    yield `${label === "1" ? 1 : -1} | ${features.join(" ")}`;
  }
}

export async function* measure(context) {
  const data = await criteoRows(context, ROWS);
  const [out, saved] = ["run", "peer-model"].map((name) => join(context.folder, name));
  const removeOutputs = () => {
    for (const path of [out, saved]) rmSync(path, { recursive: true, force: true });
  };
  /** The medians of both whole processes. The baseline's Python also runs the script that measures them. */
  const race = async (flags, baseline) => {
    const ours = [process.execPath, commandLine(), "train", data, "--out", out, "--overwrite", "--quiet", ...flags];
    const contenders = [ours, baseline].map(
      (command) => () => runScript("once/whole_process.py", command, baseline[0]).finally(removeOutputs),
    );
    const runs = await alternate(context, contenders, TURNS);
    return runs.map((results) => ({ seconds: medianOf(results, "seconds"), bytes: medianOf(results, "peak_bytes") }));
  };

  // Over a whole process, compiling costs the baseline more than it saves.
  const [wideDeep, pytorch] = await race(
    ["--config", workloadPath("widedeep")],
    await pytorchCommand(context, "widedeep", data, "--save", saved),
  );
  yield [
    "widedeep, from a file to a saved model: PyTorch's time over ours",
    ratio(pytorch.seconds, wideDeep.seconds, inSeconds),
  ];
  yield ["The same: our peak memory over PyTorch's", ratio(wideDeep.bytes, pytorch.bytes, mebibytes)];

  const vowpalData = await cachedFile(data.replace(/tsv$/, "vw"), vowpalLines(data));
  const [logistic, vowpal] = await race(
    ["--model", "lr", "--set", "train.epochs=1", "--set", "train.batch_size=4096"],
    [
      await context.vowpalWabbit(),
      ..."-m vowpalwabbit -b 24 --loss_function logistic --quiet".split(" "),
      "-d",
      vowpalData,
      "-f",
      saved,
    ],
  );
  yield [
    "lr, from a file to a saved model: Vowpal Wabbit's time over ours",
    ratio(vowpal.seconds, logistic.seconds, inSeconds),
  ];
}
