// Help and complaints about the command line, which every rank of a launcher would otherwise repeat.
import type { Command } from "commander";
import { launchOf } from "../base/launcher.js";
import { letFirstRankSpeak } from "../cluster/failure.js";

let held = "";

/** Has all ranks but the first print no help, and hold their complaints back. */
export function speakOnce(program: Command): void {
  if (launchOf().rank === 0) return;
  const writeErr = (text: string): void => {
    held += text;
  };
  for (const command of [program, ...program.commands]) command.configureOutput({ writeOut: () => {}, writeErr });
}

/** For a command line that was refused. */
export async function complainAfterFirstRank(): Promise<void> {
  await letFirstRankSpeak();
  if (held !== "") process.stderr.write(`recloom: rank ${launchOf().rank}: ${held}`);
}
