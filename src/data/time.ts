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
  // 10^11 is the year 5138 in seconds and 1973 in milliseconds; finer units go the same way.
  for (let unit = 0; unit < 3 && time >= 1e11; unit++) time /= 1000;
  return Math.floor(time);
}

/** Whole Unix seconds, held at the year 2106. A time without a zone is UTC. */
export function parseTime(cell: string): number | undefined {
  const seconds = parseUnix(cell) ?? parseIso(cell);
  return seconds === undefined || seconds < 0 ? undefined : Math.min(seconds, LATEST);
}

const DATE_AS_DIGITS = /^(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\d{4}|\d{6})?$/;

/** Names the notation, if every cell is a date that would pass for Unix time and be far off. */
export function disguisedDates(cells: readonly string[]): string | undefined {
  if (cells.length === 0) return undefined;
  if (cells.every((cell) => DATE_AS_DIGITS.test(cell))) return "dates without separators";
  // A spreadsheet counts days from 1900; these are the years 2000 to 2036.
  return cells.every((cell) => Number(cell) >= 36_526 && Number(cell) < 50_000)
    ? "a spreadsheet's day numbers"
    : undefined;
}
