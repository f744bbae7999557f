// The line of totals with which a spreadsheet or a report ends its table.
import { afterLastLine } from "../../head.js";

/** What blank lines hold. */
const FILLER = Buffer.from(" \t\r\n,;");
const TOTAL =
  /^[\s",;|]*((?:grand |sub)?totals?|sum|summe|gesamt(?:summe|ergebnis)?|totale|totaal|total général|итого|合计|总计|合計)(?![\p{L}\p{N}_-])/iu;

/** Where the text's last line starts, if it is a total. A word that other rows start with too is only a value. */
export function totalLineIn(text: Buffer): number | undefined {
  let end = text.length;
  while (end > 0 && FILLER.includes(text[end - 1])) end--;
  const start = afterLastLine(text.subarray(0, end));
  const [lead] = TOTAL.exec(text.toString("utf8", start, Math.min(end, start + 256))) ?? [];
  if (lead === undefined) return undefined;
  const above = text.subarray(0, start);
  return above.includes(`\n${lead}`) || above.includes(`\r${lead}`) ? undefined : start;
}
