// A pipeline.config as TOML.

import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import { stringify } from "smol-toml";
import { option } from "../../base/option-names.js";
import type { Log } from "../../base/words.js";
import { decodeText } from "../../data/formats/text/text-encoding.js";
import { readConfigFile } from "../config-file.js";
import { isPipeline } from "./text-format.js";

/** Judged by the first bytes. A pipe is not read, since those bytes would be lost. */
export async function isPipelineFile(path: string): Promise<boolean> {
  try {
    if (!(await stat(path)).isFile()) return false;
    return isPipeline(decodeText(await buffer(createReadStream(path, { end: 2 ** 16 - 1 }))).replaceAll("\r", "\n"));
  } catch {
    return false;
  }
}

/** The TOML gives the same config. Its comments list what was not carried over. */
export async function pipelineToToml(path: string, log: Log): Promise<{ text: string; notCarriedOver: string[] }> {
  const { config, modelDir, notCarriedOver = [] } = await readConfigFile(path, log);
  const comments = [
    "Converted from EasyRec's pipeline.config.",
    ...(modelDir === undefined
      ? []
      : [`Its model_dir is given to train as: ${option("out")} ${JSON.stringify(modelDir)}`]),
    ...(notCarriedOver.length > 0 ? ["Not carried over:", ...notCarriedOver.map((line) => `  ${line}`)] : []),
  ];
  const heading = comments.map((line) => `# ${line.replace(/\p{Cc}/gu, " ")}\n`).join("");
  return { text: `${heading}\n${stringify(config).trimEnd()}\n`, notCarriedOver };
}
