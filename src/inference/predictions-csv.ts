import { count, type Log } from "../base/words.js";
import { FORMULA } from "../convert/write/text.js";
import type { Predictions } from "./predict.js";

/** Predictions as CSV text: the kept columns, and then a column for each label. */
export async function* predictionsCsv(batches: AsyncIterable<Predictions>, log: Log): AsyncGenerator<string> {
  let defused = 0;
  const cell = (text: string): string => {
    const safe = FORMULA.test(text) && ++defused ? `'${text}` : text;
    return /[",\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
  };
  let isFirst = true;
  for await (const { rows, probabilities, kept } of batches) {
    const [texts, numbers] = [[...kept.values()], [...probabilities.values()]];
    const keptNames = [...kept.keys()].map((name) => (probabilities.has(name) ? `${name}_input` : name));
    const lines = isFirst ? [[...keptNames, ...probabilities.keys()].map(cell).join()] : [];
    for (let row = 0; row < rows; row++) {
      // Nine digits tell any two float32 logits apart, short of the extremes.
      const scores = numbers.map((column) => (Number.isNaN(column[row]) ? "" : column[row].toPrecision(9)));
      lines.push([...texts.map((column) => cell(column[row])), ...scores].join() || '""');
    }
    isFirst = false;
    yield `${lines.join("\n")}\n`;
  }
  if (defused > 0) log(`Put ' before ${count(defused, "value")} that a spreadsheet would run as a formula.`);
}
