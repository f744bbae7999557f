import { InputError } from "../../base/errors.js";
import { quote } from "../../base/words.js";
import type { Decimal } from "../../kernels/cells.js";
import { countLines } from "./head.js";

const THOUSANDS = /^[-+]?[1-9]\d{0,2}[.,]\d{3}$/;

/** The decimal mark of the rows in `text`. Where 1,234 could be read both ways, the user has to say. */
export function detectDecimal(text: string, delimiter: string, where: (line: number) => string): Decimal {
  const edge = `[${delimiter}\\r\\n]`;
  const cells = (pattern: string, quoted: boolean): RegExpExecArray[] => {
    const mark = quoted ? '"' : '"?';
    return [...text.matchAll(new RegExp(`(?:^|${edge}) *${mark}(${pattern})${mark} *(?=$|${edge})`, "g"))];
  };
  const points = cells("[-+]?\\d*\\.\\d+(?:[eE][-+]?\\d+)?", false);
  const commas = cells("[-+]?\\d+,\\d+(?:[eE][-+]?\\d+)?", delimiter === ",");
  const isClear = (cell: RegExpExecArray): boolean => !THOUSANDS.test(cell[1]);
  if (points.some(isClear) || cells("\\d+,\\d+,[\\d,]+", delimiter === ",").length > 0) return ".";
  if (commas.some(isClear)) return ",";
  // Semicolons are the delimiter of places that group digits with points.
  const [doubtful] = delimiter === "," ? [] : delimiter === ";" ? [...commas, ...points] : commas;
  if (doubtful === undefined) return ".";
  const line = countLines(Buffer.from(text.slice(0, doubtful.index + 1)), 0x0a);
  throw new InputError(
    `${where(line)}: ${quote(doubtful[1])} may be a fraction or a thousand times as much; if it is a fraction, add --set 'data.decimal="${doubtful[1].at(-4)}"', else write it without the mark`,
  );
}
