// Rows that a program passes as objects. They are read as JSON Lines, which the reading thread can share.
import { randomUUID } from "node:crypto";
import { Readable } from "node:stream";
import { BroadcastChannel } from "node:worker_threads";
import { InputError, toPlainError } from "../base/errors.js";
import { crc32c } from "../native/checksum.js";
import { MAX_JSON_DEPTH } from "../native/scan/constants.js";
import type { DataFile, FileHead } from "./data-file.js";
import { countByte, STREAM_SAMPLE_ROWS } from "./formats/head.js";
import type { FeedMessage } from "./formats/stream.js";

/** An array can be shuffled and read again, like a file. Any other iterable is read once, like a pipe. */
export type Rows = Iterable<object> | AsyncIterable<object>;

const NAME = "the given rows";
const CHUNK_BYTES = 2 ** 18;
const MAX_BYTES = 2 ** 32 - 1;

function jsonOf(value: unknown, depth: number): string {
  if (typeof value === "string" || value instanceof Date) return JSON.stringify(value);
  // The shortest spelling of a large whole number is another whole number.
  if (typeof value === "number" && Math.abs(value) >= 2 ** 53 && Number.isFinite(value)) return String(BigInt(value));
  if (typeof value === "number" || typeof value === "bigint" || typeof value === "boolean") return String(value);
  if (typeof value !== "object" || value === null) return "null";
  if (depth === MAX_JSON_DEPTH) throw new RangeError();
  if (Symbol.iterator in value && !(value instanceof Map))
    return `[${Array.from(value as Iterable<unknown>, (item) => jsonOf(item, depth + 1))}]`;
  let members = "";
  for (const [key, item] of value instanceof Map ? value : Object.entries(value))
    members += `${members && ","}${JSON.stringify(String(key))}:${jsonOf(item, depth + 1)}`;
  return `{${members}}`;
}

function lineOf(row: unknown, number: number): string {
  try {
    const json = jsonOf(row, 0);
    if (json.startsWith("{")) return `${json}\n`;
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    throw new InputError(
      `${NAME}, row ${number}: it nests deeper than the limit of ${MAX_JSON_DEPTH}; give flat objects`,
    );
  }
  throw new InputError(`${NAME}, row ${number}: it is not an object; give each row as { column: value }`);
}

function headOfArray(rows: readonly object[]): FileHead {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for (let at = 0; at < rows.length; ) {
    let text = "";
    while (at < rows.length && text.length < CHUNK_BYTES) text += lineOf(rows[at], ++at);
    bytes += chunks[chunks.push(Buffer.from(text)) - 1].length;
    if (bytes > MAX_BYTES)
      throw new InputError(`${NAME} take over 4 GiB as text; give them by an iterator, or in a file`);
  }
  const memory = new Uint8Array(new SharedArrayBuffer(bytes));
  let [offset, checksum] = [0, 0];
  for (const chunk of chunks) {
    memory.set(chunk, offset);
    offset += chunk.length;
    checksum = crc32c(chunk, checksum);
  }
  // By this name, a resumed run recognises rows that it has already trained on.
  const source = { path: `rows-${bytes}-${checksum}`, name: NAME, bytes, memory };
  const [text = Buffer.alloc(0)] = chunks;
  return { source, text, share: text.length / bytes || 1 };
}

async function* linesOf(rows: Rows): AsyncGenerator<string> {
  let number = 0;
  for await (const row of rows) yield lineOf(row, ++number);
}

/**
 * By channel name: how to stop feeding it. A `DataFile` is sent to the reader thread, so it can hold the name but not
 * a function. `releaseRows` removes each entry.
 */
const openFeeds = new Map<string, () => void>();

/** Answers each message on a channel with the next chunk. Returns the channel's name. */
function startFeed(lines: Readable, chunks: AsyncIterator<Buffer>): string {
  const name = `recloom-rows-${randomUUID()}`;
  const channel = new BroadcastChannel(name);
  channel.onmessage = async () => {
    const message: FeedMessage = await chunks.next().then(
      ({ value }) => ({ chunk: value }),
      (error) => ({ error: toPlainError(error) }),
    );
    if (openFeeds.has(name)) channel.postMessage(message);
  };
  channel.unref();
  openFeeds.set(name, () => {
    channel.close();
    lines.destroy();
  });
  return name;
}

async function headOfIterable(rows: Rows): Promise<FileHead> {
  const lines = Readable.from(linesOf(rows), { objectMode: false, highWaterMark: CHUNK_BYTES });
  const chunks: AsyncIterator<Buffer> = lines[Symbol.asyncIterator]();
  const taken: Buffer[] = [];
  for (let count = 0; count < STREAM_SAMPLE_ROWS; ) {
    const { done, value } = await chunks.next();
    if (done) break;
    taken.push(value);
    count += countByte(value, 0x0a);
  }
  const text = Buffer.concat(taken);
  const stream = { head: text, channel: startFeed(lines, chunks) };
  return { source: { path: "", name: NAME, bytes: 0, stream }, text, share: 1 };
}

export async function headOfRows(rows: Rows): Promise<FileHead> {
  if (Array.isArray(rows)) return headOfArray(rows);
  if (Symbol.iterator in Object(rows) || Symbol.asyncIterator in Object(rows)) return headOfIterable(rows);
  throw new InputError("the data is neither paths nor rows; give a path, an array of objects, or an iterable of them");
}

/** Closes the iterators that these inputs read from. */
export function releaseRows(files: readonly Pick<DataFile, "stream">[]): void {
  for (const { stream } of files) {
    openFeeds.get(stream?.channel ?? "")?.();
    openFeeds.delete(stream?.channel ?? "");
  }
}
