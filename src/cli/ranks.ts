// Help and usage errors, which every rank of a launcher would otherwise repeat.
import type { Command } from "commander";
import { launchOf } from "../base/launcher.js";
import { waitForFirstRankToReport } from "../cluster/failure.js";

let heldErrors = "";

/** The other ranks print no help, and keep their usage errors for `printUsageErrorAfterFirstRank`. */
export function printHelpOnFirstRankOnly(program: Command): void {
  if (launchOf().rank === 0) return;
  const writeErr = (text: string): void => {
    heldErrors += text;
  };
  for (const command of [program, ...program.commands]) command.configureOutput({ writeOut: () => {}, writeErr });
}

/** Prints this rank's usage error, unless rank 0 has one too and the launcher ends the job first. */
export async function printUsageErrorAfterFirstRank(): Promise<void> {
  await waitForFirstRankToReport();
  if (heldErrors !== "") process.stderr.write(`recloom: rank ${launchOf().rank}: ${heldErrors}`);
}
