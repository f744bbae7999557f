// A zip archive that holds one table.
import { crc32, createInflateRaw } from "node:zlib";
import type { Entry, ZipFile } from "yauzl";
import { errorCode, InputError, RunError } from "../../../base/errors.js";
import { count, listOf, quote } from "../../../base/words.js";
import type { Source, ZipMember } from "../../data-file.js";
import { NOT_DATA } from "../../paths.js";
import { CHUNK_BYTES, streamBytes } from "../bytes.js";
import { checkUnpackedSize, inflated } from "./codecs.js";
import { UnpackError } from "./unpack-error.js";

const MAX_ENTRIES = 1000;
const [STORED, DEFLATED] = [0, 8];
const OTHER_METHODS: Record<number, string> = { 9: "Deflate64", 12: "bzip2", 14: "LZMA", 93: "zstd", 95: "xz" };
/** Hidden files, what file managers leave behind, and documents. */
const BESIDE_TABLE =
  /(^|\/)(\.(?!\.?\/)|thumbs\.db$|desktop\.ini$)|\.(pdf|html?|docx?|rtf|rst|png|jpe?g|ipynb|py|sh)$/i;
const WORKBOOK_PART = /^(xl\/workbook\.(xml|bin)|content\.xml|Index\/Document\.iwa)$/;

const nameOf = (entry: Entry): string => entry.fileNameRaw.toString().replaceAll("\\", "/");

/** With a member, or as an empty archive does. */
export function startsWithZip(start: Buffer): boolean {
  return ["PK\x03\x04", "PK\x05\x06"].includes(start.toString("latin1", 0, 4));
}

export async function openArchive(source: Source): Promise<ZipFile> {
  const { RandomAccessReader, fromRandomAccessReaderPromise } = await import("yauzl");
  const reader = new (class extends RandomAccessReader {
    _readStreamForRange = (start: number, end: number) => streamBytes(source, start, end);
  })();
  return fromRandomAccessReaderPromise(reader, source.bytes, { autoClose: false, decodeStrings: false });
}

function onlyTable({ name }: Source, entries: Entry[]): Entry {
  if (entries.some((entry) => WORKBOOK_PART.test(nameOf(entry))))
    throw new InputError(`${name} is a spreadsheet's workbook (.xlsx, .ods or the like); save its sheet as CSV`);
  const files = entries.filter((entry) => entry.uncompressedSize > 0);
  const tables =
    files.length === 1
      ? files
      : files.filter((entry) => ![NOT_DATA, BESIDE_TABLE].some((one) => one.test(nameOf(entry))));
  if (tables.length === 1) return tables[0];
  if (tables.length === 0) throw new InputError(`${name} is a zip archive without a table; give one that holds data`);
  throw new InputError(
    `${name} is a zip archive with several tables: ${listOf(tables.map(nameOf))}; unpack it, and name the files to read`,
  );
}

async function findTable(source: Source): Promise<Source & { member: ZipMember }> {
  const archive = await openArchive(source);
  if (archive.entryCount > MAX_ENTRIES) {
    throw new InputError(
      `${source.name} is a zip archive with more than the limit of ${count(MAX_ENTRIES, "file")}; unpack it, and name the files to read`,
    );
  }
  const entries: Entry[] = [];
  for await (const entry of archive.eachEntry()) entries.push(entry);
  const table = onlyTable(source, entries);
  const { compressionMethod: method, compressedSize, uncompressedSize } = table;
  const name = `${source.name}, member ${quote(nameOf(table))}`;
  if (table.isEncrypted()) throw new InputError(`${name} is encrypted; unpack it with its password`);
  if (method !== STORED && method !== DEFLATED)
    throw new InputError(`${name} is packed with ${OTHER_METHODS[method] ?? `method ${method}`}; unpack it first`);
  const { fileDataStart: start } = await archive.readLocalFileHeaderPromise(table, { minimal: true });
  checkUnpackedSize("zip", compressedSize, uncompressedSize);
  const isDeflated = method === DEFLATED;
  const member = { start, end: start + compressedSize, isDeflated, bytes: uncompressedSize, checksum: table.crc32 };
  return { ...source, name, member };
}

/** The archive as a source of its table's bytes. */
export function openZip(source: Source): Promise<Source & { member: ZipMember }> {
  return findTable(source).catch((error: Error) => {
    // yauzl's own errors are those without a class or a code.
    const isExplained = [InputError, RunError, UnpackError].some((type) => error instanceof type) || errorCode(error);
    throw isExplained ? error : new UnpackError("zip", "its list of files cannot be read");
  });
}

/** The member's bytes. Its size and checksum are verified before the last of them are given. */
export async function* memberChunks(source: Source, member: ZipMember): AsyncGenerator<Buffer> {
  const stored = streamBytes(source, member.start, member.end);
  const chunks = member.isDeflated ? inflated("zip", stored, createInflateRaw({ chunkSize: CHUNK_BYTES })) : stored;
  let [bytes, checksum] = [0, 0];
  for await (const chunk of chunks) {
    bytes += chunk.length;
    checksum = crc32(chunk, checksum);
    if (bytes > member.bytes) throw new UnpackError("zip", "it unpacks to more than its stated size");
    if (bytes === member.bytes && checksum !== member.checksum) throw new UnpackError("zip", "its checksum is wrong");
    yield chunk;
  }
  if (bytes < member.bytes) throw new UnpackError("zip", "it unpacks to less than its stated size");
}
