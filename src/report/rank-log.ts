// One rank's own log, as only the first rank prints.
import type { Log } from "../base/words.js";
import type { Storage } from "../storage/storage.js";
import { readText } from "./files.js";

/** A log that grows past this loses its oldest lines. */
const MAX_CHARACTERS = 2 ** 22;

export class RankLog {
  #unwritten = "";
  #written: string | undefined;

  constructor(private readonly shown: Log) {}

  /** Passes a line on, and keeps it. */
  readonly log: Log = (line, kind) => {
    this.#unwritten += `${new Date().toISOString()} ${line}\n`;
    this.shown(line, kind);
  };

  /** Adds to the file, which holds the logs of the folder's earlier runs too. */
  async write(storage: Storage, rank: number): Promise<void> {
    if (this.#unwritten === "") return;
    const file = `logs/rank-${rank}.log`;
    const text = (this.#written ?? (await readText(storage, file))) + this.#unwritten;
    const isLong = text.length > MAX_CHARACTERS;
    this.#written = isLong ? `Older lines were dropped.${text.slice(text.indexOf("\n", MAX_CHARACTERS / 2))}` : text;
    this.#unwritten = "";
    await storage.write(file, Buffer.from(this.#written));
  }
}
