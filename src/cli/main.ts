#!/usr/bin/env node
import { CommanderError } from "commander";
import { errorCode, InputError, RunError } from "../base/errors.js";
import { clearProgress } from "./output.js";
import { program } from "./program.js";

function exitCodeOf(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
  // Whoever read our output, such as `head`, has had enough.
  if (errorCode(error) === "EPIPE") return 0;
  const isExplained = error instanceof InputError || error instanceof RunError || errorCode(error) === "ENOSPC";
  clearProgress();
  process.stderr.write(`recloom: ${isExplained ? (error as Error).message : ((error as Error).stack ?? error)}\n`);
  return error instanceof InputError ? 2 : 1;
}

process.stderr.on("error", () => {});
process.stdout.on("error", (error) => {
  process.exitCode ??= exitCodeOf(error);
});
// --a_b and --a-b are one flag.
const words = process.argv
  .slice(2)
  .map((word) => word.replace(/^--[a-z_-]+(?==|$)/, (flag) => flag.replaceAll("_", "-")));
await program.parseAsync(words, { from: "user" }).catch((error: unknown) => {
  process.exitCode ??= exitCodeOf(error);
});
