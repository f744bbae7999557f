#!/usr/bin/env node
import { createRequire } from "node:module";
import { Command, CommanderError } from "commander";
import { errorCode, InputError, RunError } from "../base/errors.js";
import { convertCommand } from "./convert.js";
import { criteoNpyCommand } from "./criteo-npy.js";
import { demoCommand } from "./demo.js";
import { doctorCommand } from "./doctor.js";
import { evalCommand } from "./eval.js";
import { exportCommand } from "./export.js";
import { inspectCommand } from "./inspect.js";
import { multihotCommand } from "./multihot.js";
import { predictCommand } from "./predict.js";
import { reportCommand } from "./report.js";
import { runCommand } from "./run.js";
import { serveCommand } from "./serve.js";
import { synthCommand } from "./synth.js";
import { trainCommand } from "./train.js";

const { version, description } = createRequire(import.meta.url)("../../package.json") as Record<string, string>;
const program = new Command("recloom").description(description).version(version).exitOverride();
for (const command of [
  demoCommand,
  trainCommand,
  evalCommand,
  predictCommand,
  inspectCommand,
  reportCommand,
  exportCommand,
  serveCommand,
  runCommand,
  convertCommand,
  synthCommand,
  criteoNpyCommand,
  multihotCommand,
  doctorCommand,
]) {
  program.addCommand(
    command.exitOverride().showHelpAfterError(`(recloom ${command.name()} --help lists what it takes)`),
  );
}

function exitCodeOf(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
  // Whoever read our output, such as `head`, has had enough.
  if (errorCode(error) === "EPIPE") return 0;
  const isExplained = error instanceof InputError || error instanceof RunError || errorCode(error) === "ENOSPC";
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
