// Objects in cells of text, as JSON, Python, DuckDB and Trino write them.
import { isMissing, parseNumber } from "../../native/scan/cells.js";
import { MAX_JSON_DEPTH } from "../../native/scan/constants.js";
import { findOutside, itemOf, piecesOf, trimBlanks, unwrapList } from "../../native/scan/lists/list-text.js";
import type { Value } from "../../native/scan/record-writer.js";

/** A number that would not print as it is written, such as 007 or a long id, stays text. */
function memberOf(piece: string): Value {
  const { text, isQuoted } = itemOf(piece);
  if (isQuoted) return text;
  if (isMissing(text)) return null;
  return parseNumber(text, ".") !== undefined && !/^-?0\d|\d{16}/.test(text.split(".")[0]) ? Number(text) : text;
}

/** An object, or a list of objects. Any other list stays text, for its column to read. */
export function parseObjectText(text: string, depth = 0): Value {
  const list = depth < MAX_JSON_DEPTH ? unwrapList(text) : undefined;
  if (!list) return memberOf(text);
  const pieces = piecesOf(list, " ");
  if (list.opener !== "{") {
    const areObjects = pieces.every((piece) => piece[0] === "{" || isMissing(piece));
    return areObjects ? pieces.map((piece) => parseObjectText(piece, depth + 1)) : text;
  }
  const members: [string, Value][] = [];
  for (const piece of pieces) {
    const end = Math.min(findOutside(piece, 0, ":"), findOutside(piece, 0, "="));
    if (end === piece.length) return text;
    const [key, value] = [piece.slice(0, end), piece.slice(end + 1)].map(trimBlanks);
    members.push([itemOf(key).text, parseObjectText(value, depth + 1)]);
  }
  return Object.fromEntries(members);
}
