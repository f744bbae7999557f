// Strings in quotes, as JSON, Python, R and Postgres write a list's items.

const LETTERS: Record<string, string> = { n: "\n", t: "\t", r: "\r", b: "\b", f: "\f" };
const ESCAPE = /\\(?:x([\da-fA-F]{2})|u([\da-fA-F]{4})|U(000[\da-fA-F]{5})|(.))/gs;

/** The place of the quote that closes the one at `start`. */
export function closingQuote(text: string, start: number): number | undefined {
  for (let at = start + 1; at < text.length; at++) {
    if (text[at] === text[start]) return at;
    if (text[at] === "\\") at++;
  }
  return undefined;
}

/** The text that a string's inside stands for. */
export function unescaped(inside: string): string {
  return inside.replace(ESCAPE, (_, byte?: string, unit?: string, point?: string, other = "") => {
    const digits = byte ?? unit ?? point;
    return digits === undefined ? (LETTERS[other] ?? other) : String.fromCodePoint(Number.parseInt(digits, 16));
  });
}
