// Times of day, which Parquet and Arrow both store as ticks since midnight.

/** As Python writes one, so that it has the id that it has in text: `15:04:00`, or `15:04:00.250000`. */
export function timeOfDayText(ticks: number | bigint, ticksPerSecond: number): string {
  const seconds = Math.floor(Number(ticks) / ticksPerSecond);
  const micros = Math.floor(((Number(ticks) % ticksPerSecond) * 1e6) / ticksPerSecond);
  const parts = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60, seconds % 60];
  const clock = parts.map((part) => String(part).padStart(2, "0")).join(":");
  return micros === 0 ? clock : `${clock}.${String(micros).padStart(6, "0")}`;
}
