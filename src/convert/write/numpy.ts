// NumPy's files, written a piece at a time.
import zlib from "node:zlib";
import { asBytes, sum } from "../../base/arrays.js";
import { type Dtype, npyHeader } from "../../data/formats/npy/npy.js";
import { archiveEnd, memberHeader, type NpzMember } from "../../data/formats/npy/npz-write.js";
import type { DraftFile } from "./draft-file.js";

/** An array of 32-bit values whose number of rows is known only at the end. */
export class NpyWriter {
  #values = 0;

  constructor(
    private readonly file: DraftFile,
    private readonly dtype: Extract<Dtype, "i4" | "f4">,
    private readonly columns: number,
  ) {}

  #header(): Buffer {
    return npyHeader(this.dtype, [this.#values / this.columns, this.columns]);
  }

  append(values: Int32Array | Float32Array): Promise<void> {
    const position = this.#header().length + 4 * this.#values;
    this.#values += values.length;
    return this.file.write(values, position);
  }

  finish(): Promise<void> {
    return this.file.write(this.#header(), 0);
  }
}

interface OpenMember extends NpzMember {
  header: Buffer;
  start: number;
  next: number;
}

function layOut(rows: number, widths: readonly number[]): OpenMember[] {
  let start = 0;
  return widths.map((width, number) => {
    const header = npyHeader("i4", [rows, width]);
    const member = { name: `${number}.npy`, size: header.length + 4 * rows * width, crc: zlib.crc32(header) };
    const next = start + memberHeader(member).length + header.length;
    const placed = { ...member, header, start, next };
    start = next + 4 * rows * width;
    return placed;
  });
}

/** An archive of the int32 arrays `0`, `1`, ..., which have the same rows and are filled side by side. */
export class NpzWriter {
  readonly #members: OpenMember[];

  constructor(
    private readonly file: DraftFile,
    rows: number,
    widths: readonly number[],
  ) {
    this.#members = layOut(rows, widths);
  }

  static sizeOf(rows: number, widths: readonly number[]): number {
    const members = layOut(rows, widths);
    return sum(members.map((member) => memberHeader(member).length + member.size)) + archiveEnd(members).length;
  }

  append(number: number, values: Int32Array): Promise<void> {
    const member = this.#members[number];
    const written = this.file.write(values, member.next);
    member.next += values.byteLength;
    if (values.length > 0) member.crc = zlib.crc32(asBytes(values), member.crc);
    return written;
  }

  async finish(): Promise<void> {
    for (const member of this.#members)
      await this.file.write(Buffer.concat([memberHeader(member), member.header]), member.start);
    await this.file.write(archiveEnd(this.#members), this.#members[this.#members.length - 1].next);
  }
}
