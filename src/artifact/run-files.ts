// The loose files of a run's folder, which lie beside its checkpoints.
import { InputError } from "../base/errors.js";
import { option } from "../base/option-names.js";
import { pathIn, readSmallFile } from "../storage/open.js";
import type { Storage } from "../storage/storage.js";

export const CONFIG_FILE = "config.toml";

/** Throws if a run would replace another program's file. `starts` has the text that each of recloom's files begins with. */
export async function requireOwnFiles(storage: Storage, starts: Record<string, string>): Promise<void> {
  for (const [file, expected] of Object.entries(starts)) {
    // The decoder drops a byte order mark, which an editor may have added.
    const text = new TextDecoder().decode(await readSmallFile(storage, file));
    // A file of ours may have been cut short, so it only has to agree as far as it goes.
    if (expected.startsWith(text.slice(0, expected.length))) continue;
    throw new InputError(
      `${pathIn(storage, file)} is not recloom's, and a run would replace it; move it, or choose another ${option("out")}`,
    );
  }
}
