// The bytes that numpy.savez puts around its arrays: an uncompressed zip, with zip64 where needed. It is laid out
// here, and not by a zip library, because every member's place must be known first, so that all are filled in one pass.
import zlib from "node:zlib";
import { sum } from "../../../base/arrays.js";

/** Python's zipfile turns to zip64 above this. */
const ZIP64_LIMIT = 2 ** 31 - 1;
const IN_ZIP64 = 0xffff_ffff;
const VERSION = 45;
const FIRST_DAY_OF_1980 = 0x21;
const MADE_ON_UNIX = 0x300;
const OWNER_ONLY = 0o600 * 2 ** 16;

export interface NpzMember {
  /** With its `.npy`. */
  name: string;
  size: number;
  /** The CRC-32 of its bytes. */
  crc: number;
}

/** Little-endian fields, each given as its bytes and its value. */
function fields(...list: [2 | 4 | 8, number][]): Buffer {
  const bytes = Buffer.alloc(sum(list.map(([size]) => size)));
  let at = 0;
  for (const [size, value] of list)
    at = size === 8 ? bytes.writeBigUInt64LE(BigInt(value), at) : bytes.writeUIntLE(value, at, size);
  return bytes;
}

function zip64Extra(values: number[]): Buffer {
  if (values.length === 0) return Buffer.alloc(0);
  return fields([2, 1], [2, 8 * values.length], ...values.map((value): [8, number] => [8, value]));
}

function description({ name, crc }: NpzMember, size: number, extra: Buffer): Buffer {
  const flags = Buffer.byteLength(name) > name.length ? 0x800 : 0;
  return Buffer.concat([
    fields([2, VERSION], [2, flags], [2, 0], [2, 0], [2, FIRST_DAY_OF_1980], [4, crc], [4, size], [4, size]),
    fields([2, Buffer.byteLength(name)], [2, extra.length]),
  ]);
}

/** What stands before a member's bytes. Its length depends on the name alone. */
export function memberHeader(member: NpzMember): Buffer {
  const extra = zip64Extra([member.size, member.size]);
  return Buffer.concat([
    fields([4, 0x04034b50]),
    description(member, IN_ZIP64, extra),
    Buffer.from(member.name),
    extra,
  ]);
}

/** What follows the last member. */
export function archiveEnd(members: readonly NpzMember[]): Buffer {
  const parts: Buffer[] = [];
  let offset = 0;
  for (const member of members) {
    const [isLarge, isFar] = [member.size > ZIP64_LIMIT, offset > ZIP64_LIMIT];
    const extra = zip64Extra([...(isLarge ? [member.size, member.size] : []), ...(isFar ? [offset] : [])]);
    parts.push(
      fields([4, 0x02014b50], [2, MADE_ON_UNIX | VERSION]),
      description(member, isLarge ? IN_ZIP64 : member.size, extra),
      fields([2, 0], [2, 0], [2, 0], [4, OWNER_ONLY], [4, isFar ? IN_ZIP64 : offset]),
      Buffer.from(member.name),
      extra,
    );
    offset += memberHeader(member).length + member.size;
  }
  const [entries, length] = [members.length, sum(parts.map((part) => part.length))];
  if (offset > ZIP64_LIMIT) {
    parts.push(
      fields([4, 0x06064b50], [8, 44], [2, VERSION], [2, VERSION], [4, 0], [4, 0]),
      fields([8, entries], [8, entries], [8, length], [8, offset]),
      fields([4, 0x07064b50], [4, 0], [8, offset + length], [4, 1]),
    );
  }
  const place = Math.min(offset, IN_ZIP64);
  parts.push(fields([4, 0x06054b50], [2, 0], [2, 0], [2, entries], [2, entries], [4, length], [4, place], [2, 0]));
  return Buffer.concat(parts);
}

/** A whole archive, in parts, of the arrays that `npyParts` gave. */
export function npzParts(arrays: Iterable<readonly [name: string, parts: readonly Buffer[]]>): Buffer[] {
  const members: NpzMember[] = [];
  const body = [...arrays].flatMap(([name, parts]) => {
    const filled = parts.filter((part) => part.length > 0);
    const crc = filled.reduce((before, part) => zlib.crc32(part, before), 0);
    const member = { name: `${name}.npy`, size: sum(filled.map((part) => part.length)), crc };
    members.push(member);
    return [memberHeader(member), ...filled];
  });
  return [...body, archiveEnd(members)];
}
