// The first lines of an input, which tell what it is.
import { closeSync, openSync, read } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { promisify } from "node:util";
import { errorCode, explainFileError, InputError } from "../../base/errors.js";
import { FRAME_BYTES, MAX_TFRECORD_BYTES } from "../../native/scan/constants.js";
import { isFrameHead } from "../../native/scan/formats/example.js";
import type { Compression, FileHead, FormatName, Source } from "../data-file.js";
import { STANDARD_INPUT } from "../paths.js";
import { readBytes } from "./bytes.js";
import { detectCompression, MAX_RATIO, unpack } from "./containers/codecs.js";
import { UnpackError } from "./containers/unpack-error.js";
import { memberChunks, openZip, startsWithZip } from "./containers/zip.js";
import { detectUtf16 } from "./text/text-encoding.js";
import { startsWithFrame, wholeFrames } from "./tfrecord/record-frame.js";

export const MAX_ROW = 16 * 2 ** 20;
/** A stream's format and columns are found from this many rows, in whatever pieces its bytes arrive. */
export const STREAM_SAMPLE_ROWS = 1000;
const FILE_HEAD_LINES = 64;
const FIRST_READ_BYTES = 2 ** 16;

function binaryFormat(plain: Buffer): FormatName | undefined {
  if (startsWithFrame(plain)) return "tfrecord";
  const start = plain.toString("latin1", 0, 256);
  if (start.startsWith("PAR1") && (start[4] === "\x15" || start.endsWith("PAR1"))) return "parquet";
  // A stream starts with a mark, and then the length of its schema, which is a multiple of 8.
  const isArrowStream = start.startsWith("\xff\xff\xff\xff") && plain[4] % 8 === 0 && start[7] === "\0";
  if (isArrowStream || start.startsWith("ARROW1\0\0")) return "arrow";
  const isNpz = start.startsWith("PK\x03\x04") && /^\w+\.npy/.test(start.slice(30));
  return isNpz || start.startsWith("\x93NUMPY") ? "npy" : undefined;
}

/** `where` tells how far a compressed file could be read. */
export function explainReadError(name: string, error: unknown, where?: string): unknown {
  return error instanceof UnpackError ? error.explain(name, where) : explainFileError(error, "read", name);
}

export function rowTooLong(where: string): InputError {
  return new InputError(`${where}: a row is longer than the limit of 16 MiB; check the file's line ends and quotes`);
}

export function countByte(text: Buffer, byte: number): number {
  let found = 0;
  let at = text.indexOf(byte);
  // A search costs as much as looking at a few dozen bytes, so it is given up where the byte is that common.
  for (; at >= 0 && found < 64 + at / 32; at = text.indexOf(byte, at + 1)) found++;
  for (; at >= 0 && at < text.length; at++) if (text[at] === byte) found++;
  return found;
}

/** Where the last whole line ends, after its line feed or carriage return. */
export function afterLastLine(text: Buffer): number {
  const afterFeed = text.lastIndexOf(0x0a) + 1;
  return afterFeed + text.subarray(afterFeed).lastIndexOf(0x0d) + 1;
}

async function readSome(descriptor: number, bytes: number): Promise<Buffer> {
  for (const buffer = Buffer.allocUnsafe(bytes); ; await setTimeout(10)) {
    try {
      return buffer.subarray(0, (await promisify(read)(descriptor, buffer, 0, bytes, null)).bytesRead);
    } catch (error) {
      if (errorCode(error) !== "EAGAIN") throw error;
    }
  }
}

/** What the first bytes of an input hold. */
interface Decoded extends Pick<Source, "compression" | "utf16">, Pick<FileHead, "text" | "binary"> {
  /** How many bytes they unpack to. */
  plainBytes: number;
  /** The share of those that `text` stands for, which is below 1 only where they are very many. */
  keptShare: number;
}

async function unpackStart(compression: Compression, raw: Buffer, isWhole: boolean): Promise<[Buffer, number]> {
  // Small pieces, so that the limit on the ratio sees how few bytes have been used.
  const pieces = Array.from({ length: Math.ceil(raw.length / FIRST_READ_BYTES) }, (_, at) =>
    raw.subarray(at * FIRST_READ_BYTES, (at + 1) * FIRST_READ_BYTES),
  );
  const kept: Buffer[] = [];
  // The first row is kept whole, if it is within its format's limit.
  let [bytes, limit] = [0, MAX_ROW];
  for await (const chunk of unpack(compression, pieces, !isWhole)) {
    if (bytes <= limit) kept.push(chunk);
    if (bytes === 0 && startsWithFrame(chunk)) limit = MAX_TFRECORD_BYTES + FRAME_BYTES;
    bytes += chunk.length;
  }
  return [Buffer.concat(kept), bytes];
}

async function decode(raw: Buffer, isWhole: boolean): Promise<Decoded> {
  // A TFRecord file starts with a length, which may spell any signature.
  const compression = startsWithFrame(raw) && isFrameHead(raw, 0) ? undefined : detectCompression(raw);
  const [plain, plainBytes] = compression ? await unpackStart(compression, raw, isWhole) : [raw, raw.length];
  const binary = binaryFormat(plain);
  const utf16 = binary ? undefined : detectUtf16(plain);
  const text = utf16 ? Buffer.from(new TextDecoder(utf16).decode(plain)) : plain;
  return { compression, utf16, binary, text, plainBytes, keptShare: plain.length / plainBytes || 1 };
}

/** A short compressed file is unpacked whole at once, so this is where one that is cut off is reported. */
async function decodeWhole(raw: Buffer, name: string): Promise<Decoded> {
  try {
    return await decode(raw, true);
  } catch (error) {
    if (!(error instanceof UnpackError && error.details.isCut)) throw error;
    const { text, binary } = await decode(raw, false);
    const place = binary ? `in record ${wholeFrames(text).frames + 1}` : `in line ${countByte(text, 0x0a) + 1}`;
    throw error.explain(name, place);
  }
}

function hasLines(text: Buffer, wanted: number): boolean {
  return [0x0a, 0x0d].some((byte) => {
    let found = 0;
    for (let at = text.indexOf(byte); at >= 0 && found < wanted; at = text.indexOf(byte, at + 1)) found++;
    return found === wanted;
  });
}

function needsMoreFrames(bytes: Buffer, wanted: number): boolean {
  const { frames } = wholeFrames(bytes);
  if (frames === 0) return bytes.readUInt32LE(0) <= MAX_TFRECORD_BYTES;
  return frames < wanted && bytes.length < (wanted > FILE_HEAD_LINES ? MAX_ROW : 2 ** 18);
}

/** For a pipe, an input of only the bytes already taken from it. They may end in the middle of a row. */
export function headOnly<File extends Source>(file: File): File {
  return file.stream ? { ...file, stream: { head: file.stream.head } } : file;
}

function isEnough({ text, binary, compression, plainBytes }: Decoded, rawBytes: number, isStream: boolean): boolean {
  const wanted = FILE_HEAD_LINES + (isStream ? STREAM_SAMPLE_ROWS : 0);
  // Reading on shows at once whether a file that starts like a bomb is one. A pipe may have nothing more for now.
  if (!isStream && plainBytes > MAX_RATIO * rawBytes) return false;
  // zstd gives nothing of a block until it has all of it, which would skew the estimate of rows in a short start.
  if (!isStream && compression === "zstd" && rawBytes < 2 ** 19 && plainBytes < 2 ** 21) return false;
  if (binary === "tfrecord") return !needsMoreFrames(text, wanted);
  return binary !== undefined || hasLines(text, wanted) || plainBytes > MAX_ROW;
}

/** `readMore` gives the input's next bytes, about as many as it is asked for. A pipe has no `size`. */
async function readStart(
  source: Source,
  size: number | undefined,
  readMore: (offset: number, bytes: number) => Promise<Buffer>,
): Promise<FileHead & { raw: Buffer }> {
  for (let raw = Buffer.alloc(0); ; ) {
    const more = await readMore(raw.length, Math.max(FIRST_READ_BYTES, raw.length));
    raw = Buffer.concat([raw, more]);
    const ended = more.length === 0 || raw.length === size;
    const decoded = ended ? await decodeWhole(raw, source.name) : await decode(raw, false);
    if (!ended && !isEnough(decoded, raw.length, size === undefined)) continue;
    const { text, compression, utf16, binary, plainBytes, keptShare } = decoded;
    if (!binary && plainBytes > MAX_ROW && !hasLines(text, 1)) throw rowTooLong(`${source.name}, line 1`);
    const whole = (ended && keptShare === 1) || binary ? text : text.subarray(0, afterLastLine(text));
    const share =
      (ended ? 1 : raw.length / (size ?? 0)) * keptShare * (text.length > 0 ? whole.length / text.length : 1);
    return { source: { ...source, compression, utf16 }, text: whole, share, binary, raw };
  }
}

async function readPipeHead(path: string, name: string): Promise<FileHead> {
  const descriptor = path === STANDARD_INPUT ? 0 : openSync(path, "r");
  try {
    const { raw, ...head } = await readStart({ path, name, bytes: 0 }, undefined, (_, bytes) =>
      readSome(descriptor, bytes),
    );
    return { ...head, source: { ...head.source, stream: { descriptor, head: raw } } };
  } catch (error) {
    if (descriptor !== 0) closeSync(descriptor);
    throw error;
  }
}

async function readZipHead(archive: Source): Promise<FileHead> {
  const source = await openZip(archive);
  const chunks = memberChunks(source, source.member);
  const readMore = async (_offset: number, wanted: number): Promise<Buffer> => {
    const pieces: Buffer[] = [];
    for (let bytes = 0; bytes < wanted; ) {
      const { done, value } = await chunks.next();
      if (done) break;
      pieces.push(value);
      bytes += value.length;
    }
    return Buffer.concat(pieces);
  };
  try {
    return await readStart(source, source.member.bytes, readMore);
  } finally {
    await chunks.return(undefined);
  }
}

/** Without a `source`, the path is a pipe's. */
export async function readHead(path: string, source: Source | undefined): Promise<FileHead> {
  const name = path === STANDARD_INPUT ? "standard input" : path;
  try {
    if (!source) return await readPipeHead(path, name);
    const start = readBytes(source, 0, 256);
    if (startsWithZip(start) && binaryFormat(start) !== "npy") return await readZipHead(source);
    return await readStart(source, source.bytes, async (offset, bytes) => readBytes(source, offset, bytes));
  } catch (error) {
    throw explainReadError(name, error);
  }
}
