import { distance } from "fastest-levenshtein";

/** A user's text as a message shows it: quoted, escaped and short. */
export function quote(text: string): string {
  return JSON.stringify(text.length > 60 ? `${text.slice(0, 57)}...` : text);
}

/** As `toLocaleString("en-US")` would, whose first call takes 30 ms on each thread. */
export function withCommas(value: number): string {
  return String(Number(value.toFixed(3))).replace(/\d+/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, ","));
}

export function count(amount: number, noun: string): string {
  return `${withCommas(amount)} ${noun}${amount === 1 ? "" : "s"}`;
}

export function listOf(names: readonly string[], most = 12): string {
  const shown = names.slice(0, most).map((name) => (/^[\p{L}\p{N}_.-]{1,60}$/u.test(name) ? name : quote(name)));
  return shown.join(", ") + (names.length > most ? ` and ${names.length - most} more` : "");
}

/** Names the nearest choice if one is near, else lists them. */
export function suggest(wrong: string, choices: readonly string[]): string {
  const gap = (choice: string): number => distance(wrong.toLowerCase(), choice.toLowerCase());
  const [nearest] = choices.toSorted((a, b) => gap(a) - gap(b));
  const near = nearest !== undefined && (gap(nearest) <= Math.max(2, wrong.length / 3) || nearest.startsWith(wrong));
  return near ? `did you mean ${quote(nearest)}?` : `choose from ${listOf(choices, 20)}`;
}

export function formatBytes(bytes: number): string {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return `${Number((bytes / 1024 ** power).toPrecision(3))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** Receives a line at a time. A line whose kind is not `progress` is a warning. */
export type Log = (line: string, kind?: "progress") => void;

/** A config key as TOML writes it. */
export function keyPath(path: readonly PropertyKey[]): string {
  return path.map((part) => (/^[\w-]+$/.test(String(part)) ? String(part) : quote(String(part)))).join(".");
}
