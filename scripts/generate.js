// Writes every file that is made from the code. A test checks that they are current.
import { writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { z } from "zod";
import { configSchema } from "../dist/config/schema.js";
import { commandsDoc } from "./write-commands-doc.js";
import { configDoc } from "./write-config-doc.js";
import { NATIVE_HEADERS } from "./write-native-constants.js";
import { planKernelsHeader } from "./write-plan-kernels.js";

function editorSchema() {
  // Draft 7 is the one that editors' TOML tools know best.
  const { $schema, ...rest } = z.toJSONSchema(configSchema, { target: "draft-7", io: "input" });
  return `${JSON.stringify({ $schema, title: "recloom config", ...rest }, null, 2)}\n`;
}

export const GENERATED = {
  "config.schema.json": editorSchema,
  "docs/commands.md": commandsDoc,
  "docs/config.md": configDoc,
  ...NATIVE_HEADERS,
  "native/dense/plan-kernels.h": planKernelsHeader,
};

if (process.argv[1] === fileURLToPath(import.meta.url))
  for (const [path, text] of Object.entries(GENERATED)) writeFileSync(new URL(`../${path}`, import.meta.url), text());
