// The parts of a time that can be features, and which of them suit a column.
import { DAY_SECONDS } from "./zone.js";

export const TIME_PARTS = ["hour", "weekday", "day", "month", "year", "date", "age"] as const;
export type TimePart = (typeof TIME_PARTS)[number];

const modulo = (value: number, divisor: number): number => value - divisor * Math.floor(value / divisor);
const dayOf = (seconds: number): number => Math.floor(seconds / DAY_SECONDS);
const dateOf = (seconds: number): Date => new Date(1000 * seconds);

/** Each gives an id, from the local time in seconds since 1970. */
export const CALENDAR_PARTS: Record<Exclude<TimePart, "age">, (seconds: number) => number> = {
  hour: (seconds) => modulo(Math.floor(seconds / 3600), 24),
  // Monday is 0, and 1970 began on a Thursday.
  weekday: (seconds) => modulo(dayOf(seconds) + 3, 7),
  day: (seconds) => dateOf(seconds).getUTCDate(),
  month: (seconds) => dateOf(seconds).getUTCMonth() + 1,
  year: (seconds) => dateOf(seconds).getUTCFullYear(),
  // The id that the date has in a column of ids.
  date: (seconds) => 1000 * DAY_SECONDS * dayOf(seconds),
};

/** Whether they are dates without a time of day. */
export function areDates(seconds: readonly number[]): boolean {
  return seconds.every((time) => modulo(time, DAY_SECONDS) === 0);
}

/**
 * The parts that a sample of times can teach something about. `role` is `event` for the time of the row itself, and
 * `other` for a time beside that one.
 */
export function usualParts(seconds: readonly number[], role?: "event" | "other"): TimePart[] {
  const days = [...new Set(seconds.map(dayOf))];
  const span = Math.max(...days) - Math.min(...days);
  const [hasClock, spansYears] = [!areDates(seconds), span > 3 * 365];
  // Such as birthdays, whose hours and weekdays say nothing.
  if (role === "other" && spansYears) return ["age"];
  const suits: Record<TimePart, boolean> = {
    hour: hasClock,
    weekday: !hasClock || span >= 6,
    day: false,
    month: span >= 360,
    year: spansYears,
    // Later events have dates that training has not seen, so a date serves only where nothing says that it is theirs.
    date: role === undefined && !hasClock && span > 6 && days.length <= 366,
    age: role === "other",
  };
  return TIME_PARTS.filter((part) => suits[part]);
}
