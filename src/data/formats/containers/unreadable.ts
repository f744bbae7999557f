// Files that are not read, named for what they are.
import { InputError } from "../../../base/errors.js";
import { lineEnd } from "../../../native/scan/cells.js";
import type { Source } from "../../data-file.js";

const compressedWith = (tool: string, command: string): string =>
  `compressed with ${tool}; unpack it, pipe it in (\`${command} FILE | recloom train -\`), or use gzip, zstd or zip`;
const inFormat = (name: string): string => `${name}, which is not read; write it as Parquet or CSV`;

/** Bytes that no text starts with, and where they lie if not at the start. */
const SIGNATURES: [bytes: string, problem: string, offset?: number][] = [
  ["PK\x03\x04", "a zip archive, which is read from its end; give it as a plain file, or pipe in `unzip -p FILE`"],
  ["\xd0\xcf\x11\xe0", "a spreadsheet's workbook (.xls); save it as CSV"],
  ["1AY&SY", compressedWith("bzip2", "bzip2 -dc"), 4],
  ["\xfd7zXZ\0", compressedWith("xz", "xz -dc")],
  ["\x04\x22\x4d\x18", compressedWith("LZ4", "lz4 -dc")],
  ["\xff\x06\0\0sNaPpY", compressedWith("Snappy", "snzip -dc")],
  ["\x89LZO\0", compressedWith("LZO", "lzop -dc")],
  ["\x1f\x8b\x08", "compressed twice; unpack it once"],
  ["\x28\xb5\x2f\xfd", "compressed twice; unpack it once"],
  ["7z\xbc\xaf\x27\x1c", "a 7-Zip archive; unpack it with `7z x`"],
  ["Rar!\x1a\x07", "a RAR archive; unpack it with `unrar x`"],
  ["ustar\0", "a tar archive; unpack it with `tar -xf`, and name its files", 257],
  ["ustar  \0", "a tar archive; unpack it with `tar -xf`, and name its files", 257],
  ["SQLite format 3\0", "an SQLite database; export a table as CSV"],
  ["FEA1\0\0\0\0", "in version 1 of Feather, which is not read; write it again, in version 2"],
  ["SEQ\x06", inFormat("a Hadoop SequenceFile")],
  ["\x89HDF\r\n", inFormat("HDF5")],
  ["crc\0", "Hadoop's checksum of another file; name that file, or their folder"],
];

/** These have no signature, or one that text could start with. They count only for a file that is not text. */
const BY_EXTENSION: [RegExp, string][] = [
  [/\.snappy$/i, compressedWith("Hadoop's Snappy", "hadoop fs -text")],
  [/\.lz4$/i, compressedWith("LZ4", "hadoop fs -text")],
  [/\.br$/i, compressedWith("Brotli", "brotli -dc")],
  [/\.lzma$/i, compressedWith("LZMA", "xz -dc")],
  [/\.(pkl|pickle)$/i, inFormat("a Python pickle")],
];
const BY_START: [string, string][] = [
  ["ORC", inFormat("ORC")],
  ["Obj\x01", inFormat("Avro")],
];

/** Exports of fixed-width fields leave zero bytes in values, but not in a header, and no other control codes. */
function isBinary(start: Buffer): boolean {
  return (
    start.subarray(0, lineEnd(start, 0)).includes(0) ||
    (start.includes(0) && start.some((byte) => byte > 0 && byte < 9))
  );
}

function problemOf(path: string, start: Buffer): string | undefined {
  const text = start.toString("latin1");
  const known = SIGNATURES.find(([bytes, , offset]) => text.startsWith(bytes, offset));
  if (known || !isBinary(start)) return known?.[1];
  return (
    BY_START.find(([bytes]) => text.startsWith(bytes))?.[1] ??
    BY_EXTENSION.find(([extension]) => extension.test(path))?.[1] ??
    "not text, nor TFRecord, Parquet, Arrow or npy; give one of these, or CSV, JSON Lines, libsvm or Vowpal Wabbit's text"
  );
}

/** `start` is the first bytes, unpacked, of an input that is in none of the binary formats that are read. */
export function requireText({ path, name }: Source, start: Buffer): void {
  const problem = problemOf(path, start.subarray(0, 1024));
  if (problem) throw new InputError(`${name} is ${problem}`);
}
