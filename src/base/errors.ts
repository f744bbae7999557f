/** A wrong call, config or input. Its message names the place and the remedy; the command line exits with 2. */
export class InputError extends Error {
  override name = "InputError";
}

/** A run that cannot go on, such as one that diverged or filled its disk. The command line exits with 1. */
export class RunError extends Error {
  override name = "RunError";
}

export function errorCode(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}

const REASONS: Record<string, string> = {
  ENOENT: "there is no such file or folder; check the path",
  ENOTDIR: "a part of the path is a file, not a folder; check the path",
  EEXIST: "a file is in the way; choose another path",
  EISDIR: "it is a folder; name a file",
  EACCES: "permission is denied; check its owner and mode",
  EPERM: "permission is denied; check its owner and mode",
  EROFS: "the file system is read-only; choose another path",
  ELOOP: "its links form a loop; check the path",
  ENAMETOOLONG: "the name is too long; choose a shorter one",
};

/** Turns a failure to `action` (such as "read") a path into a message for its user, where it has a known cause. */
export function explainFileError(error: unknown, action: string, path: string): unknown {
  const code = errorCode(error) ?? "";
  if (code === "ENOSPC" || code === "EDQUOT" || code === "EFBIG") {
    return new RunError(`cannot ${action} ${path}: the disk is full (${code}); free some space or choose another disk`);
  }
  return code in REASONS ? new InputError(`cannot ${action} ${path}: ${REASONS[code]}`) : error;
}

/** An error as data. A message to another thread or rank cannot carry its class. */
export interface PlainError {
  kind: "input" | "run" | "other";
  message: string;
  stack?: string;
  /** A system error's code, such as ENOSPC. */
  code?: string;
}

export function toPlainError(error: unknown): PlainError {
  if (error instanceof InputError) return { kind: "input", message: error.message };
  if (error instanceof RunError) return { kind: "run", message: error.message };
  if (!(error instanceof Error)) return { kind: "other", message: String(error) };
  return { kind: "other", message: error.message, stack: error.stack, code: errorCode(error) };
}

export function fromPlainError({ kind, message, stack, code }: PlainError): Error {
  if (kind === "input") return new InputError(message);
  if (kind === "run") return new RunError(message);
  return Object.assign(new Error(message), stack && { stack }, code && { code });
}
