// An error on its way from one rank to the others.
import { setTimeout } from "node:timers/promises";
import { errorCode, InputError, RunError } from "../base/errors.js";
import { launchOf } from "../base/launcher.js";

const FIRST_RANK_LEAD_MS = 5000;

export interface Failure {
  rank: number;
  isInput: boolean;
  message: string;
}

export function toFailure(error: unknown, rank: number): Failure {
  const isInput = error instanceof InputError;
  const isExplained = isInput || error instanceof RunError || errorCode(error) !== undefined;
  return { rank, isInput, message: isExplained ? (error as Error).message : String((error as Error)?.stack ?? error) };
}

export function toError({ rank, isInput, message }: Failure): Error {
  return new (isInput ? InputError : RunError)(`rank ${rank}: ${message}`);
}

/**
 * For ranks that cannot talk. If rank 0 has the same error, it gives the message, and the launcher ends the others while
 * they wait here. One that is still there afterwards gives its own.
 */
export async function letFirstRankSpeak(): Promise<void> {
  if (launchOf().rank > 0) await setTimeout(FIRST_RANK_LEAD_MS);
}
