import { count, type Log, listOf } from "../base/words.js";

/** What the output's format could not hold as it was. It is collected, and reported once at the end. */
export class ConversionNotes {
  readonly #counts = new Map<string, { values: number; columns: Set<string> }>();
  readonly #lines: string[] = [];

  /** Counts values of a column that were changed. `how` completes a line that starts "3 values of price: ". */
  count(how: string, column: string, values = 1): void {
    if (values === 0) return;
    const entry = this.#counts.get(how) ?? { values: 0, columns: new Set() };
    entry.values += values;
    entry.columns.add(column);
    this.#counts.set(how, entry);
  }

  add(line: string): void {
    this.#lines.push(line);
  }

  /** Logs every note, and returns the lines. */
  report(log: Log): string[] {
    const counted = [...this.#counts].map(
      ([how, { values, columns }]) => `${count(values, "value")} of ${listOf([...columns], 4)}: ${how}.`,
    );
    const lines = [...this.#lines, ...counted];
    for (const line of lines) log(line);
    return lines;
  }
}
