// What the commands that write data share.
import { type Command, InvalidArgumentError } from "commander";
import { type CommonFlags, wholeNumber, withCommonFlags } from "./options.js";
import { speakOnEveryRank } from "./output.js";

export interface DayFlags extends CommonFlags {
  rank?: number;
  worldSize?: number;
  memoryMb?: number;
  overwrite?: boolean;
}

export function wholeNumbers(text: string): number[] {
  try {
    return text.split(",").map((item) => wholeNumber(item.trim()));
  } catch {
    throw new InvalidArgumentError("Give whole numbers with commas between them.");
  }
}

export function withDayFlags(command: Command, memoryUse: string): Command {
  return withCommonFlags(
    command
      .option("--rank <r>", "take the days r, r + w, ... (default: the launcher's, or 0)", wholeNumber)
      .option("--world-size <w>", "how many processes share the days (default: the launcher's, or 1)", wholeNumber)
      .option("--memory-mb <n>", `memory for ${memoryUse} (default: 1024)`, wholeNumber)
      .option("--overwrite", "replace files that were made from other input or with other settings")
      .hook("preAction", speakOnEveryRank),
    ["set", "checkpoint"],
  );
}

/** Lets `work` remove its unfinished files before Ctrl-C or SIGTERM ends the process. A second signal ends it at once. */
export async function interruptible<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const stop = new AbortController();
  const release = (): void => void process.off("SIGINT", abort).off("SIGTERM", abort);
  const abort = (name: NodeJS.Signals): void => {
    release();
    stop.abort(name);
  };
  process.on("SIGINT", abort).on("SIGTERM", abort);
  try {
    return await work(stop.signal);
  } finally {
    release();
    if (stop.signal.aborted) process.kill(process.pid, stop.signal.reason);
  }
}
