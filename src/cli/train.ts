import { Command } from "commander";
import { InputError } from "../base/errors.js";
import type { Log } from "../base/words.js";
import type { Config } from "../config/schema.js";
import type { TrainResult } from "../train/train.js";
import { configOf } from "./config.js";
import { type CommonFlags, repeatable, withCommonFlags } from "./options.js";
import { print, reportersOf } from "./output.js";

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
/** How long a stopped run may take over its set-up or first step. */
const SETUP_GRACE_MS = 3000;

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

/** `hasState` tells whether there is anything to save. */
function stopOnSignals(log: Log, hasState: () => boolean): AbortSignal {
  const stop = new AbortController();
  // A read of a silent pipe cannot be cancelled, and even `process.exit` waits for it.
  const endIfIdle = (signal: NodeJS.Signals): void => {
    if (hasState()) return;
    log("Warning: stopped before the first step, so there is nothing to save.");
    process.removeAllListeners(signal);
    process.kill(process.pid, signal);
  };
  for (const signal of STOP_SIGNALS) {
    process.on(signal, () => {
      if (stop.signal.aborted && signal === "SIGINT" && hasState()) process.exit(130);
      log(
        `${signal}: finishing the step and saving.${signal === "SIGINT" ? " Press Ctrl-C again to quit without." : ""}`,
      );
      stop.abort();
      setTimeout(endIfIdle, SETUP_GRACE_MS, signal === "SIGINT" ? signal : "SIGTERM").unref();
    });
  }
  return stop.signal;
}

/** A shell turns `a.tsv --eval test/*` into words of which all but the first would be trained on. */
function requireOneWordForEval({ parent, options }: Command): void {
  const words = parent?.args.slice(1) ?? [];
  let hasData = false;
  let followsEval = false;
  for (let at = 0; at < words.length && words[at] !== "--"; at++) {
    const word = words[at];
    const isData = word === "-" || !word.startsWith("-");
    if (isData && hasData && followsEval)
      throw new InputError(
        `${word} follows --eval, which takes one word, and would be trained on; quote the glob or repeat --eval, or name training data before it`,
      );
    hasData ||= isData;
    followsEval = /^--eval(=|$)/.test(word);
    if (options.some(({ required, long, short }) => required && (word === long || word === short))) at++;
  }
}

async function run(data: string[], flags: Flags, command: Command): Promise<void> {
  requireOneWordForEval(command);
  const { log } = reportersOf(flags);
  let hasStepped = false;
  const signal = stopOnSignals(log, () => hasStepped);
  const afterStep = (): void => {
    hasStepped = true;
  };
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
    signal,
    hooks: { afterStep },
    log,
  });
  print(flags, result, await summaryOf(result));
}

export const trainCommand = withCommonFlags(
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
).action(run);
