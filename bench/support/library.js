import { createRequire } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

/** A built checkout's library, as a program that installed it would get it. */
export function importLibrary(checkout) {
  return import(pathToFileURL(createRequire(join(checkout, "package.json")).resolve("recloom")));
}
