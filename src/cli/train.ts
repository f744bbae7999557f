import { Command } from "commander";
import type { Config } from "../config/schema.js";
import type { TrainResult } from "../train/train.js";
import { type CommonFlags, configOf, logOf, print, repeatable, withFlags } from "./options.js";

interface Flags extends CommonFlags {
  config?: string;
  eval?: string[];
  label?: string[];
  model?: NonNullable<Config["model"]>["type"];
  out: string;
  resume?: boolean;
  overwrite?: boolean;
}

const STOP_SIGNALS = ["SIGINT", "SIGTERM", "SIGUSR1"] as const;

export async function summaryOf(result: TrainResult): Promise<string[]> {
  const [{ count }, { describeMetrics }] = await Promise.all([
    import("../base/words.js"),
    import("../train/metrics.js"),
  ]);
  const { rows, seconds, samples_per_second: rate, steps, stopped } = result;
  const speed = rows > 0 ? ` in ${seconds.toFixed(1)} s (${Math.round(rate).toLocaleString("en-US")} a second)` : "";
  return [
    `Trained on ${count(rows, "row")}${speed}, to step ${steps}, with ${count(result.table_rows, "table row")}.`,
    ...(result.eval ? [`Evaluation: ${describeMetrics(result.eval)}.`] : []),
    ...(stopped ? ["Stopped early; the same command with --resume goes on."] : []),
    ...(result.checkpoint ? [`The model is in ${result.out}.`] : []),
  ];
}

async function run(data: string[], flags: Flags): Promise<void> {
  const log = logOf(flags);
  const stop = new AbortController();
  for (const signal of STOP_SIGNALS) {
    process.on(signal, () => {
      if (stop.signal.aborted && signal === "SIGINT") process.exit(130);
      log(
        `${signal}: finishing the step and saving.${signal === "SIGINT" ? " Press Ctrl-C again to quit without." : ""}`,
      );
      stop.abort();
    });
  }
  const { train } = await import("../train/train.js");
  const named = {
    data: { train: data.length > 0 ? data : undefined, eval: flags.eval, label: flags.label },
    model: { type: flags.model },
  };
  const { out, resume, overwrite, checkpoint, threads } = flags;
  const result = await train(await configOf(flags, named), {
    out,
    resume,
    overwrite,
    checkpoint,
    threads,
    signal: stop.signal,
    log,
  });
  print(flags, result, await summaryOf(result));
}

export const trainCommand = withFlags(
  new Command("train")
    .description("train a model into a run folder")
    .argument("[data...]", "files, folders or globs; - is standard input")
    .option("-c, --config <file>", "a TOML config")
    .option("--eval <data>", "data to evaluate on; repeatable", repeatable)
    .option("--label <column>", "the column to predict; repeatable", repeatable)
    .option("--model <type>", "dlrm, dcnv2 or widedeep")
    .option("--out <folder>", "the run folder, or s3://bucket/prefix", "run")
    .option("--resume", "go on from the run in --out, if there is one")
    .option("--overwrite", "replace the run in --out"),
  "checkpoint",
  "set",
  "threads",
  "json",
  "quiet",
).action(run);
