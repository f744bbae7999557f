// What commands print: results to standard output, progress and warnings to standard error.
import type { CallOptions } from "../base/progress.js";
import type { CommonFlags } from "./options.js";

export function reportersOf({ quiet }: CommonFlags): Required<Pick<CallOptions, "log" | "onProgress">> {
  return {
    log: (line, kind) => {
      if (!quiet || kind !== "progress") process.stderr.write(`${line}\n`);
    },
    onProgress: () => {},
  };
}

export function print({ json }: CommonFlags, result: object, lines: string[]): void {
  process.stdout.write(`${json ? JSON.stringify(result) : lines.join("\n")}\n`);
}
