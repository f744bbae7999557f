// A cell's time.
import { MAX_UNIX_SECONDS } from "./constants.js";

const LATEST = 2 ** 32 - 1;
const ISO =
  /^(\d{4})[-/](\d\d)[-/](\d\d)(?:[T ](\d\d):(\d\d)(?::(\d\d)(?:[.,]\d+)?)?)? ?(?:Z|UTC|([-+])(\d\d):?(\d\d)?)?$/i;

function parseIso(cell: string): number | undefined {
  const parts = ISO.exec(cell);
  if (!parts) return undefined;
  const [year, month, day, hour, minute, second, , zoneHours, zoneMinutes] = parts
    .slice(1)
    .map((part) => Number(part ?? 0));
  const date = new Date(Date.UTC(year, month - 1, day));
  if (date.getUTCMonth() !== month - 1 || year < 100 || hour > 24 || minute > 59 || second > 60) return undefined;
  const zone = (parts[7] === "-" ? -60 : 60) * (60 * zoneHours + zoneMinutes);
  return date.getTime() / 1000 + 3600 * hour + 60 * minute + second - zone;
}

function parseUnix(cell: string): number | undefined {
  if (!/^\d+([.,]\d+)?(e\+?\d+)?$/i.test(cell)) return undefined;
  let time = Number(cell.replace(",", "."));
  // From milliseconds, microseconds or nanoseconds.
  for (let unit = 0; unit < 3 && time >= MAX_UNIX_SECONDS; unit++) time /= 1000;
  return Math.floor(time);
}

/** Whole Unix seconds, capped at the year 2106. A time without a zone is UTC. */
export function parseTime(cell: string): number | undefined {
  const seconds = parseUnix(cell) ?? parseIso(cell);
  return seconds === undefined || seconds < 0 ? undefined : Math.min(seconds, LATEST);
}
