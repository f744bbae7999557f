import { createRequire } from "node:module";
import { Command } from "commander";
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
export const program = new Command("recloom").description(description).version(version).exitOverride();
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
    command
      .exitOverride()
      // A mistyped flag's value may be a secret.
      .configureOutput({
        outputError: (text, write) => write(text.replace(/^(error: unknown option '[^=]*)=.*'/s, "$1'")),
      })
      .showHelpAfterError(`(recloom ${command.name()} --help lists what it takes)`),
  );
}
