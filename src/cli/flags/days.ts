// Flags of the commands that prepare Criteo's days.
import { type Command, InvalidArgumentError } from "commander";
import { printOnEveryRank } from "../output.js";
import { type CommonFlags, wholeNumber, withCommonFlags } from "./common.js";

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
      .hook("preAction", printOnEveryRank),
    ["set", "checkpoint"],
  );
}
