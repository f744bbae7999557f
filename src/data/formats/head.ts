// The first lines of an input, which tell what it is.
import { closeSync, fstatSync, openSync, read } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { promisify } from "node:util";
import { constants, gunzipSync } from "node:zlib";
import { errorCode, explainFileError, InputError } from "../../base/errors.js";
import { MAX_TFRECORD_BYTES } from "../../native/scan/constants.js";
import type { FileHead, FormatName, Source } from "../data-file.js";
import { STANDARD_INPUT } from "../paths.js";
import { detectUtf16 } from "./text/text-encoding.js";
import { startsWithFrame, wholeFrames } from "./tfrecord/record-frame.js";

export const MAX_ROW = 16 * 2 ** 20;
/** A stream's format and columns are found from this many rows, in whatever pieces its bytes arrive. */
export const STREAM_SAMPLE_ROWS = 1000;
const FILE_HEAD_LINES = 64;

function binaryFormat(plain: Buffer): FormatName | undefined {
  if (startsWithFrame(plain)) return "tfrecord";
  const start = plain.toString("latin1", 0, 256);
  if (start.startsWith("PAR1") && (start[4] === "\x15" || start.endsWith("PAR1"))) return "parquet";
  const isNpz = start.startsWith("PK\x03\x04") && /^\w+\.npy/.test(start.slice(30));
  return isNpz || start.startsWith("\x93NUMPY") ? "npy" : undefined;
}

/** `where` tells how far a gzip file could be read. */
export function explainReadError(name: string, error: unknown, where?: string): unknown {
  if (!errorCode(error)?.startsWith("Z_")) return explainFileError(error, "read", name);
  const place = where ? `, ${where}` : "";
  return new InputError(
    `${name} is a cut-off or damaged gzip file (${(error as Error).message}${place}); fetch or write it again`,
  );
}

export function rowTooLong(where: string): InputError {
  return new InputError(`${where}: a row is longer than the limit of 16 MiB; check the file's line ends and quotes`);
}

export function countByte(text: Buffer, byte: number): number {
  let found = 0;
  for (let at = text.indexOf(byte); at >= 0; at = text.indexOf(byte, at + 1)) found++;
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

function decode(raw: Buffer, isWhole: boolean): Pick<Source, "gzip" | "utf16"> & Pick<FileHead, "text" | "binary"> {
  const gzip = raw[0] === 0x1f && raw[1] === 0x8b;
  const plain = gzip ? gunzipSync(raw, { finishFlush: isWhole ? constants.Z_FINISH : constants.Z_SYNC_FLUSH }) : raw;
  const binary = binaryFormat(plain);
  const utf16 = binary ? undefined : detectUtf16(plain);
  return { gzip, utf16, binary, text: utf16 ? Buffer.from(new TextDecoder(utf16).decode(plain)) : plain };
}

/** A short gzip file is unpacked whole at once, so this is where one that is cut off is reported. */
function decodeWhole(raw: Buffer, name: string): ReturnType<typeof decode> {
  try {
    return decode(raw, true);
  } catch (error) {
    if (errorCode(error) !== "Z_BUF_ERROR") throw error;
    const { text, binary } = decode(raw, false);
    const place = binary ? `in record ${wholeFrames(text).frames + 1}` : `in line ${countByte(text, 0x0a) + 1}`;
    throw explainReadError(name, error, place);
  }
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

async function readFrom(descriptor: number, path: string, name: string): Promise<FileHead> {
  const stats = fstatSync(descriptor);
  const isStream = path === STANDARD_INPUT || !stats.isFile();
  for (let raw = Buffer.alloc(0); ; ) {
    const more = await readSome(descriptor, Math.max(2 ** 16, raw.length));
    raw = Buffer.concat([raw, more]);
    const ended = more.length === 0 || (!isStream && raw.length === stats.size);
    const { text, gzip, utf16, binary } = ended ? decodeWhole(raw, name) : decode(raw, false);
    const lines = Math.max(countByte(text, 0x0a), countByte(text, 0x0d));
    const wanted = FILE_HEAD_LINES + (isStream ? STREAM_SAMPLE_ROWS : 0);
    if (!ended && !binary && lines < wanted && text.length <= MAX_ROW) continue;
    if (!ended && binary === "tfrecord" && needsMoreFrames(text, wanted)) continue;
    if (!binary && lines === 0 && text.length > MAX_ROW) throw rowTooLong(`${name}, line 1`);
    const stream = isStream ? { descriptor, head: raw } : undefined;
    const whole = ended || binary ? text : text.subarray(0, afterLastLine(text));
    const share = ended ? 1 : (raw.length / stats.size) * (whole.length / text.length);
    return {
      source: { path, name, bytes: isStream ? 0 : stats.size, gzip, utf16, stream },
      text: whole,
      share,
      binary,
    };
  }
}

export async function readHead(path: string): Promise<FileHead> {
  const name = path === STANDARD_INPUT ? "standard input" : path;
  let descriptor: number | undefined;
  let head: FileHead | undefined;
  try {
    descriptor = path === STANDARD_INPUT ? 0 : openSync(path, "r");
    head = await readFrom(descriptor, path, name);
    return head;
  } catch (error) {
    throw explainReadError(name, error);
  } finally {
    if (descriptor && !head?.source.stream) closeSync(descriptor);
  }
}
