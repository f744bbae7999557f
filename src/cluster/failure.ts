// An error on its way from one rank to the others.
import { errorCode, InputError, RunError } from "../base/errors.js";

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
