// Tests import dist/, so after an edit they would otherwise pass on the code as it was.
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";

export function setup({ config: { root } }) {
  const changedAt = (path) => statSync(join(root, path), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  const builtAt = changedAt("dist/index.js");
  const newer = ["src", "native"]
    .flatMap((folder) => readdirSync(join(root, folder), { recursive: true }).map((name) => join(folder, name)))
    .find((path) => /\.(ts|cc|h)$/.test(path) && changedAt(path) > builtAt);
  if (newer) throw new Error(`${newer} is newer than dist/; run \`npm run build\` first`);
}
