// Text as people save it, to UTF-8.
import { isUtf8 } from "node:buffer";
import { createRequire } from "node:module";
import type iconv from "iconv-lite";

export type Utf16 = "utf-16le" | "utf-16be";

/** By its byte-order mark, or by the zero bytes that UTF-16 gives to ASCII. */
export function detectUtf16(head: Uint8Array): Utf16 | undefined {
  if ((head[0] === 0xff && head[1] === 0xfe) || (head[0] && head[1] === 0 && head[2] && head[3] === 0))
    return "utf-16le";
  if ((head[0] === 0xfe && head[1] === 0xff) || (head[0] === 0 && head[1] && head[2] === 0 && head[3]))
    return "utf-16be";
  return undefined;
}

export function byteOrderMarkLength(text: Uint8Array): number {
  return text[0] === 0xef && text[1] === 0xbb && text[2] === 0xbf ? 3 : 0;
}

const require = createRequire(import.meta.url);

function decodeWindows1252(bytes: Buffer): string {
  // Loading it takes 20 ms on each thread, and few files need it. Node 20's own decoder mistakes this for Latin-1.
  const { decode } = require("iconv-lite") as typeof iconv;
  // Five bytes have no character. Each keeps its own code, as in browsers, so that different ids stay different.
  return decode(bytes, "windows-1252").replace(/\ufffd/g, (_, at: number) => String.fromCharCode(bytes[at]));
}

/** Reads each line that is not UTF-8 as Windows-1252. */
export function repairUtf8(text: Buffer): Buffer {
  if (isUtf8(text)) return text;
  // It has one character for each byte, so a line lies at the same place in both.
  const repaired = decodeWindows1252(text).replace(/[^\r\n]+/g, (line, at: number) => {
    const bytes = text.subarray(at, at + line.length);
    return isUtf8(bytes) ? bytes.toString() : line;
  });
  return Buffer.from(repaired);
}

export function decodeText(bytes: Buffer): string {
  const utf16 = detectUtf16(bytes);
  if (utf16) return new TextDecoder(utf16).decode(bytes);
  return repairUtf8(bytes.subarray(byteOrderMarkLength(bytes))).toString();
}
