// Tells the formats that are text apart, by their first lines.
import { InputError } from "../../../base/errors.js";
import type { FormatName, Hints } from "../../data-file.js";

const NUMBER = String.raw`[-+]?[\d.]+(?:e[-+]?\d+)?`;
/** `index:value` or `field:index:value`. A row with `::` between its cells is neither. */
const ENTRY = String.raw`(?:qid|\d+)(?::[-+\d.e]+){1,2}`;
const SPARSE_LINE = new RegExp(
  String.raw`^[ \t]*(${NUMBER}(:${NUMBER})?[ \t]+)?${ENTRY}([ \t]+${ENTRY})*[ \t]*(#|$)`,
  "i",
);
/** Up to three numbers and a tag, or a tag with its apostrophe, or nothing; and then a bar. */
const VOWPAL_HEAD = new RegExp(String.raw`^ *(?:(?:${NUMBER} +){1,3}(?:'[^\s|]* *|[^\s|,;]*)|'[^\s|]* *)?\|`, "i");
const HAS_FEATURE = /\|[^\s|]* +[^\s|]/;

function isLibsvm(lines: readonly string[]): boolean {
  const sparse = lines.filter((line) => SPARSE_LINE.test(line)).length;
  const labelOnly = lines.filter((line) => /^[-+]?\d(:[\d.]+)?\s*$/.test(line)).length;
  return sparse > 0 && sparse + labelOnly > lines.length / 2 && /^[-+\d\s]/.test(lines[0]);
}

/** `known` are the columns of a model or of an earlier file. */
function isVowpal(lines: readonly string[], known: readonly string[]): boolean {
  // `id|user u1` could be a row with bars between its cells, unless a second namespace or a model's tells otherwise.
  const startsWithTag = (line: string): boolean => {
    const [, namespace] = /^[^\s|,;]+\|([^\s|:]*)\S* /.exec(line) ?? [];
    return namespace !== undefined && (/ \|[^\s|]/.test(line) || known.includes(namespace || "features"));
  };
  const starts = (line: string): boolean => VOWPAL_HEAD.test(line) || startsWithTag(line);
  // In `1 | a | b` the bars part cells: nobody opens the nameless namespace twice.
  const isRow = (line: string): boolean => starts(line) && HAS_FEATURE.test(line) && !/\| [^|]*\| /.test(line);
  return lines.filter(isRow).length > lines.length / 2 && starts(lines[0]);
}

export function textFormatOf(name: string, text: Buffer, { known = [], expected, columns }: Hints): FormatName {
  const start = text.toString("utf8", 0, 2 ** 16).replace(/^\ufeff/, "");
  if (/^\s*\[\s*\{/.test(start))
    throw new InputError(`${name} is JSON, but one array; write an object on each line, as jq -c '.[]' does`);
  // A stray first line must be reported as such, and not become the header of a CSV file.
  if (/^\s*\{\s*["}]|^(#|\/\/|```).*\s+\{\s*"/.test(start)) return "jsonl";
  // A long line is judged by its first entries.
  const lines =
    start
      .match(/^[^#\r\n].*/gm)
      ?.slice(0, 16)
      .map((line) => (line.length > 256 ? line.slice(0, line.lastIndexOf(" ", 256)) : line)) ?? [];
  if (isLibsvm(lines)) return "libsvm";
  // `1 | u7` is also a row of two cells. Only a table without a header has numbered columns, or is given names.
  const isHeaderless = columns !== undefined || expected.some((column) => /^column_\d+$/i.test(column));
  return !isHeaderless && isVowpal(lines, known) ? "vw" : "csv";
}
