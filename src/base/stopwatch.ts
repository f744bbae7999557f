/** Adds up wall time by stage. Each lap runs from the one before. */
export class Stopwatch {
  readonly seconds: Record<string, number> = {};
  #last = performance.now();

  /** Counts the time since the last lap toward `stage`; without one, drops it. */
  lap(stage?: string): void {
    const now = performance.now();
    if (stage !== undefined) this.seconds[stage] = (this.seconds[stage] ?? 0) + (now - this.#last) / 1000;
    this.#last = now;
  }
}
