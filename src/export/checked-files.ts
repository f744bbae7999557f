import type { Kernels } from "../native/kernels.js";
import { pathIn } from "../storage/open.js";
import type { OpenFile, Storage } from "../storage/storage.js";
import { BrokenExportError, type ExportedFile } from "./manifest.js";

export const CHUNK_BYTES = 8 * 2 ** 20;

/** The files that a manifest lists, read against their sizes and checksums. */
export class CheckedFiles {
  constructor(
    readonly storage: Storage,
    private readonly listed: readonly ExportedFile[],
    readonly kernels: Kernels,
  ) {}

  /** Checks only the size. */
  async open(name: string): Promise<OpenFile> {
    const { bytes } = this.#entry(name);
    const file = await this.storage.open(name);
    if (!file) throw this.broken(name, "is missing");
    if (file.bytes === bytes) return file;
    await file.close();
    throw this.broken(name, `is cut off or altered: it has ${file.bytes} bytes, not ${bytes}`);
  }

  /** The bytes start on a multiple of 8. */
  async read(name: string): Promise<Buffer> {
    let whole = Buffer.alloc(0);
    await this.#check(name, (from, to, size) => {
      if (from === 0) whole = Buffer.allocUnsafeSlow(size);
      return whole.subarray(from, to);
    });
    return whole;
  }

  /** Returns how many files there are. */
  async verify(): Promise<number> {
    const chunk = Buffer.allocUnsafeSlow(CHUNK_BYTES);
    for (const { name } of this.listed) await this.#check(name, (from, to) => chunk.subarray(0, to - from));
    return this.listed.length;
  }

  broken(name: string, finding: string): BrokenExportError {
    return new BrokenExportError(`${pathIn(this.storage, name)} ${finding}`);
  }

  #entry(name: string): ExportedFile {
    const entry = this.listed.find((file) => file.name === name);
    if (!entry) throw this.broken(name, "is not in the manifest");
    return entry;
  }

  async #check(name: string, roomFor: (from: number, to: number, size: number) => Buffer): Promise<void> {
    const file = await this.open(name);
    let crc32c = 0;
    try {
      for (let at = 0; at < file.bytes; at += CHUNK_BYTES) {
        const bytes = roomFor(at, Math.min(file.bytes, at + CHUNK_BYTES), file.bytes);
        await file.read(bytes, at);
        crc32c = this.kernels.crc32c({ bytes, previous: crc32c });
      }
    } finally {
      await file.close();
    }
    if (crc32c !== this.#entry(name).crc32c) throw this.broken(name, "is altered: it does not match its checksum");
  }
}
