import { asBytes, grown } from "../../base/arrays.js";
import { type Asset, type DiskAsset, openScratchFile, sharedWords, writeToAsset } from "../assets.js";

/** Collects words in memory, and moves them to a scratch file in `folder` once there are over `memoryWords`. */
export class AssetWriter {
  #memory = sharedWords(0);
  #file: DiskAsset | undefined;
  words = 0;

  constructor(
    private readonly folder: string | undefined,
    private readonly memoryWords: number,
  ) {}

  /** All that was appended so far. Whoever keeps it must close it. */
  get asset(): Asset {
    return this.#file ?? this.#memory.subarray(0, this.words);
  }

  append(words: Int32Array): void {
    if (!this.#file && this.words + words.length > this.memoryWords) {
      this.#file = { descriptor: openScratchFile(this.folder), bytes: 0 };
      appendToFile(this.#file, this.#memory.subarray(0, this.words));
      this.#memory = sharedWords(0);
    }
    if (this.#file) appendToFile(this.#file, words);
    else {
      this.#memory = grown(this.#memory, this.words + words.length);
      this.#memory.set(words, this.words);
    }
    this.words += words.length;
  }
}

function appendToFile(file: DiskAsset, words: Int32Array): void {
  writeToAsset(file, asBytes(words), file.bytes);
  file.bytes += words.byteLength;
}
