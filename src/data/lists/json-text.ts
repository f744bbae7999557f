import type { Value } from "../../native/scan/record-writer.js";

/** A value as JSON, with whole numbers of any size exact. A list in this spelling reads back the same from any cell. */
export function jsonText(value: Value): string {
  if (typeof value === "bigint") return String(value);
  if (typeof value !== "object" || value === null || value instanceof Date) return JSON.stringify(value ?? null);
  if (Array.isArray(value)) return `[${value.map(jsonText)}]`;
  return `{${Object.entries(value).map(([key, inner]) => `${JSON.stringify(key)}:${jsonText(inner)}`)}}`;
}
