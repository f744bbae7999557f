import { sum } from "../base/arrays.js";
import { count } from "../base/words.js";

/** Seconds, by name. */
export interface Profile {
  stages: Record<string, number>;
  ops?: Record<string, number>;
}

const MAX_LINES = 20;

function tableOf(heading: string, seconds: Record<string, number>, steps: number): string[] {
  const total = sum(Object.values(seconds));
  const parts = Object.entries(seconds).sort((a, b) => b[1] - a[1]);
  const small = parts.length > MAX_LINES ? parts.splice(MAX_LINES - 1) : [];
  if (small.length > 0) parts.push([count(small.length, "other"), sum(small.map(([, spent]) => spent))]);
  const rows = [...parts, ["total", total] as const].map(([name, spent]) => [
    name,
    spent.toFixed(3),
    ((1000 * spent) / Math.max(1, steps)).toFixed(3),
    `${(total > 0 ? (100 * spent) / total : 0).toFixed(1)}%`,
  ]);
  const cells = [[heading, "seconds", "ms a step", "share"], ...rows];
  const width = Math.max(...cells.map(([name]) => name.length));
  return cells.map(([name, ...figures]) => `  ${name.padEnd(width)}${figures.map((one) => one.padStart(11)).join("")}`);
}

/** The lines of a table of stages and, if they were timed, a table of ops. */
export function describeProfile({ stages, ops }: Profile, steps: number): string[] {
  return [
    `Where the time went, over ${count(steps, "step")}:`,
    ...tableOf("stage", stages, steps),
    ...(ops ? ["", ...tableOf("op in the network", ops, steps)] : []),
  ];
}
