// Text as people save it, to UTF-8.
import { isUtf8 } from "node:buffer";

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

// Some releases of Node decode "windows-1252" as Latin-1, which differs in these 32 characters.
const WINDOWS_1252 = "€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8dŽ\x8f\x90‘’“”•–—˜™š›œ\x9džŸ";

/** Reads each line that is not UTF-8 as Windows-1252. */
export function repairUtf8(text: Buffer): Buffer {
  if (isUtf8(text)) return text;
  const repaired = text.toString("latin1").replace(/[^\r\n]+/g, (line) => {
    const bytes = Buffer.from(line, "latin1");
    if (isUtf8(bytes)) return bytes.toString();
    return line.replace(/[\x80-\x9f]/g, (character) => WINDOWS_1252[character.charCodeAt(0) - 0x80]);
  });
  return Buffer.from(repaired);
}

export function decodeText(bytes: Buffer): string {
  const utf16 = detectUtf16(bytes);
  if (utf16) return new TextDecoder(utf16).decode(bytes);
  return repairUtf8(bytes.subarray(byteOrderMarkLength(bytes))).toString();
}
