// Where the messages of an Arrow file lie. The library decodes them, but only from bytes that are all in memory, so the
// few fields that say how long a message is, and what it holds, are read here.
import type { Source } from "../../data-file.js";
import { prefetchBytes, readBytes, withPrefetch } from "../bytes.js";
import { FlatTable } from "./flat-table.js";
import { checkedRows, checkSchema, DictionaryField, FooterField, MessageField, MessageKind } from "./metadata.js";

const FILE_MAGIC = "ARROW1";
/** A message starts with this word, and the length of its metadata. Writers before Arrow 0.15 left the word out. */
const CONTINUATION = -1;
const MAX_METADATA_BYTES = 2 ** 28;
/** A footer lists each message in this many bytes, which start with its offset. */
const BLOCK_BYTES = 24;
/** In a bucket, it is quicker to download the bodies of messages this short than to ask for each head in turn. */
const SHORT_MESSAGE_BYTES = 2 ** 20;

export interface Message {
  start: number;
  bytes: number;
  /** Of a record batch. */
  rows?: number;
  /** A delta adds to the dictionary of its id, and any other replaces it. */
  dictionary?: { id: number; isDelta: boolean };
}

export interface Contents {
  /** The schema, as a message of a stream. */
  schema: Uint8Array;
  /** The dictionaries and record batches, each after those that it needs. */
  messages: Message[];
  /** False for a stream that stops without the mark of its end, which the format allows. */
  hasEnd: boolean;
}

/** Undefined at the mark that ends a stream. */
function messageAt(source: Source, start: number): Message | undefined {
  if (!(start >= 0 && start + 8 <= source.bytes)) throw new Error("it is cut off");
  const prefix = readBytes(source, start, 8);
  const prefixBytes = prefix.readInt32LE(0) === CONTINUATION ? 8 : 4;
  const length = prefix.readUInt32LE(prefixBytes - 4);
  if (length === 0) return undefined;
  if (length > Math.min(MAX_METADATA_BYTES, source.bytes - start - prefixBytes)) throw new Error("it is cut off");
  const table = new FlatTable(readBytes(source, start + prefixBytes, length));
  const [kind, header] = [table.byte(MessageField.kind), table.table(MessageField.header)];
  const bodyBytes = table.long(MessageField.bodyLength);
  const bytes = prefixBytes + length + bodyBytes;
  if (bodyBytes < 0 || start + bytes > source.bytes) throw new Error("it is cut off");
  table.tables(MessageField.metadata);
  if (kind === MessageKind.batch) return { start, bytes, rows: checkedRows(header) };
  if (kind === MessageKind.schema && start === 0) {
    checkSchema(header);
    return { start, bytes };
  }
  if (kind !== MessageKind.dictionary) throw new Error("a message is neither a record batch nor a dictionary");
  checkedRows(header.table(DictionaryField.batch));
  const dictionary = { id: header.long(DictionaryField.id), isDelta: header.byte(DictionaryField.isDelta) !== 0 };
  return { start, bytes, dictionary };
}

function streamContents(source: Source): Contents {
  const first = messageAt(source, 0);
  if (!first) throw new Error("it has no schema");
  const schema = new Uint8Array(readBytes(source, 0, first.bytes));
  const messages: Message[] = [];
  for (let at = first.bytes; at < source.bytes; ) {
    const message = messageAt(source, at);
    if (!message) {
      if (at + 8 < source.bytes) throw new Error("more follows the end of its stream, as when files are joined");
      return { schema, messages, hasEnd: true };
    }
    messages.push(message);
    at += message.bytes;
    if (message.bytes < SHORT_MESSAGE_BYTES) prefetchBytes(source, at, 8 * SHORT_MESSAGE_BYTES);
  }
  return { schema, messages, hasEnd: false };
}

/**
 * Not every writer starts a file with a valid message for its schema, so one is made from the footer: a table of three
 * fields, of which the last points to the schema in the footer's own bytes behind it.
 */
function schemaMessage(footer: Buffer): Uint8Array {
  const root = new FlatTable(footer);
  const table = Buffer.alloc(24);
  table.writeUInt32LE(16, 0);
  // The list of the fields' places: its length, the table's length, and then where the version, kind and header are.
  for (const [at, value] of [10, 12, 4, 6, 8].entries()) table.writeUInt16LE(value, 4 + 2 * at);
  table.writeInt32LE(12, 16);
  table.writeUInt16LE(root.byte(FooterField.version), 20);
  table.writeUInt8(MessageKind.schema, 22);
  const header = Buffer.alloc(8);
  header.writeUInt32LE(header.length + root.table(FooterField.schema).start, 0);
  const prefix = Buffer.from(Int32Array.of(CONTINUATION, table.length + header.length + footer.length).buffer);
  return new Uint8Array(Buffer.concat([prefix, table, header, footer]));
}

function fileContents(source: Source): Contents {
  const trailerBytes = 4 + FILE_MAGIC.length;
  const trailer = readBytes(source, Math.max(0, source.bytes - trailerBytes), trailerBytes);
  if (trailer.toString("latin1", 4) !== FILE_MAGIC) throw new Error("it is cut off, without its footer");
  const length = trailer.readUInt32LE(0);
  if (length > Math.min(MAX_METADATA_BYTES, source.bytes - trailerBytes)) throw new Error("its footer is too long");
  const footer = readBytes(source, source.bytes - trailerBytes - length, length);
  const root = new FlatTable(footer);
  checkSchema(root.table(FooterField.schema));
  // A file's dictionaries hold for all its batches, wherever they lie.
  const starts = [FooterField.dictionaries, FooterField.batches].flatMap((field) => root.longs(field, BLOCK_BYTES));
  const messages = Array.from(
    withPrefetch(starts, (start) => prefetchBytes(source, Math.max(0, start), 2 ** 12)),
    (start) => messageAt(source, start),
  );
  if (messages.includes(undefined)) throw new Error("its footer lists a message that is not there");
  return { schema: schemaMessage(footer), messages: messages as Message[], hasEnd: true };
}

export function readContents(source: Source): Contents {
  const isFile = readBytes(source, 0, FILE_MAGIC.length).toString("latin1") === FILE_MAGIC;
  return isFile ? fileContents(source) : streamContents(source);
}
