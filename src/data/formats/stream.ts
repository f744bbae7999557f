// Inputs that can only be read from their start: compressed files, UTF-16 and pipes.
import { createReadStream, fstatSync } from "node:fs";
import { Socket } from "node:net";
import { Readable } from "node:stream";
import { BroadcastChannel } from "node:worker_threads";
import { asBytes } from "../../base/arrays.js";
import { fromPlainError, type PlainError } from "../../base/errors.js";
import { lineEnd } from "../../native/scan/cells.js";
import type { LineFile, Source } from "../data-file.js";
import { CHUNK_BYTES, streamBytes } from "./bytes.js";
import { unpack } from "./containers/codecs.js";
import { memberChunks } from "./containers/zip.js";
import { afterLastLine, countByte, explainReadError, MAX_ROW, rowTooLong } from "./head.js";

/** The answer to a request for more of a program's rows. Without a chunk, they have ended. */
export type FeedMessage = { chunk?: Uint8Array } | { error: PlainError };

async function* fedChunks(head: Uint8Array, name: string): AsyncGenerator<Buffer> {
  const channel = new BroadcastChannel(name);
  const ask = (): Promise<FeedMessage> =>
    new Promise((resolve) => {
      channel.onmessage = (event) => resolve((event as { data: FeedMessage }).data);
      channel.postMessage(undefined);
    });
  try {
    for (let message: FeedMessage = { chunk: head }; ; ) {
      if ("error" in message) throw fromPlainError(message.error);
      if (!message.chunk) return;
      const next = ask();
      yield asBytes(message.chunk);
      message = await next;
    }
  } finally {
    channel.close();
  }
}

function openRaw(source: Source): AsyncIterable<Buffer> {
  const { member, stream } = source;
  if (!stream) return member ? memberChunks(source, member) : streamBytes(source);
  if (stream.descriptor === undefined) return Readable.from([Buffer.from(stream.head)]);
  const stats = fstatSync(stream.descriptor);
  // A blocking read of an idle pipe would keep the process from ever ending.
  const rest =
    stats.isFIFO() || stats.isSocket()
      ? new Socket({ fd: stream.descriptor, readable: true, writable: false })
      : createReadStream("", { fd: stream.descriptor, highWaterMark: CHUNK_BYTES, autoClose: stream.descriptor !== 0 });
  rest.unshift(stream.head);
  return rest;
}

/** `where` says how far the file has been read. */
export async function* decodedChunks(file: Source, where: () => string | undefined): AsyncGenerator<Buffer> {
  if (file.stream?.channel) return yield* fedChunks(file.stream.head, file.stream.channel);
  const raw = openRaw(file);
  const plain = file.compression ? unpack(file.compression, raw) : raw;
  const decoder = file.utf16 && new TextDecoder(file.utf16);
  try {
    for await (const chunk of plain) yield decoder ? Buffer.from(decoder.decode(chunk, { stream: true })) : chunk;
  } catch (error) {
    throw explainReadError(file.name, error, where());
  }
}

/** The rows' text, in pieces of whole lines. */
export async function* streamPieces(file: LineFile): AsyncGenerator<Buffer> {
  let skip = file.headBytes;
  let lines = file.headLines;
  let held: Buffer[] = [];
  let heldBytes = 0;
  for await (const whole of decodedChunks(file, () => (lines > 0 ? `after line ${lines}` : undefined))) {
    const chunk = whole.subarray(skip);
    skip = Math.max(0, skip - whole.length);
    const end = afterLastLine(chunk);
    if (heldBytes + lineEnd(chunk, 0) > MAX_ROW) throw rowTooLong(`${file.name}, line ${lines + 1}`);
    if (end > 0) {
      lines += countByte(chunk, file.newline);
      yield Buffer.concat([...held, chunk.subarray(0, end)]);
      held = [];
      heldBytes = 0;
    }
    held.push(chunk.subarray(end));
    heldBytes += chunk.length - end;
  }
  if (heldBytes > 0) yield Buffer.concat(held);
}
