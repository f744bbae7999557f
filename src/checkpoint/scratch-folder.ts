import { accessSync, constants } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Storage } from "../storage/storage.js";

/** Where a run's disk tier goes by default: in the run's folder, if that is local and can be written. */
export function scratchFolder({ localFolder }: Storage): string {
  try {
    accessSync(localFolder ?? "", constants.W_OK);
    return join(localFolder as string, "ssd");
  } catch {
    return tmpdir();
  }
}
