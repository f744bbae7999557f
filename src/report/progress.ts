// Shows how far a command has come: a bar on a terminal, and elsewhere a plain line now and then.
import type { ProgressUpdate } from "../base/progress.js";
import { formatBytes, withCommas } from "../base/words.js";

/** A call that ends before `first` shows nothing. */
const PACE_MS = { bar: { first: 300, every: 100 }, lines: { first: 10_000, every: 10_000 } };
/** The rate is averaged over about this long. */
const RATE_MS = 20_000;
const BAR_CELLS = { min: 8, max: 30 };
const FIGURES_WIDTH = 52;

export interface Screen {
  write(text: string): void;
  /** Undefined where lines cannot be drawn over. */
  columns(): number | undefined;
  hasColor: boolean;
  hasUnicode: boolean;
}

interface Moment {
  at: number;
  done: number;
}

export function formatDuration(seconds: number): string {
  const whole = Math.max(1, Math.round(seconds));
  if (whole < 60) return `${whole} s`;
  if (whole < 3600) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  return `${Math.floor(whole / 3600)} h ${Math.floor(whole / 60) % 60} min`;
}

/** The share done, and the figures in falling order of importance. */
function describe({ done, total, unit, loss }: ProgressUpdate, rate: number): { share?: number; figures: string[] } {
  const amount = (value: number): string =>
    unit === "byte" ? formatBytes(value) : `${withCommas(Math.round(value))} rows`;
  const figures = [
    ...(total && done < total && rate > 0 ? [`${formatDuration((total - done) / rate)} left`] : []),
    ...(loss === undefined ? [] : [`loss ${loss.toFixed(4)}`]),
    ...(rate > 0 ? [`${amount(rate)}/s`] : []),
  ];
  // A total may be an estimate, and too low.
  return total ? { share: Math.min(0.99, done / total), figures } : { figures: [amount(done), ...figures] };
}

const percent = (share: number): string => `${Math.floor(100 * share)}%`;

export class ProgressDisplay {
  /** Recent progress, kept apart for each activity, because an evaluation may come in the middle of training. */
  readonly #moments = new Map<string, Moment[]>();
  #dueAt: number | undefined;
  #barWidth = 0;

  constructor(
    private readonly screen: Screen,
    private readonly clock = (): number => performance.now(),
  ) {}

  update(update: ProgressUpdate): void {
    const now = { at: this.clock(), done: update.done };
    const columns = this.screen.columns();
    const pace = PACE_MS[columns === undefined ? "lines" : "bar"];
    let moments = this.#moments.get(update.task);
    if (!moments || now.done < moments[moments.length - 1].done) {
      moments = [now, now];
      this.#moments.set(update.task, moments);
    }
    moments[moments.length - 1] = now;
    this.#dueAt ??= now.at + pace.first;
    if (now.at < this.#dueAt) return;
    this.#dueAt = now.at + pace.every;
    while (moments.length > 2 && now.at - moments[1].at > RATE_MS) moments.shift();
    moments.push(now);
    const { share, figures } = describe(update, (1000 * (now.done - moments[0].done)) / (now.at - moments[0].at));
    if (columns !== undefined) this.#draw(update.task, share, figures, columns - 1);
    else
      this.screen.write(
        `${update.task}: ${[...(share === undefined ? [] : [percent(share)]), ...figures].join(", ")}.\n`,
      );
  }

  /** Prints a line in place of the bar. The next update draws the bar again below it. */
  line(text: string): void {
    this.clear();
    this.screen.write(`${text}\n`);
  }

  clear(): void {
    const width = Math.min(this.#barWidth, (this.screen.columns() ?? 1) - 1);
    if (width > 0) this.screen.write(`\r${" ".repeat(width)}\r`);
    this.#barWidth = 0;
  }

  /** Keeps within `room` characters, because a line that wraps cannot be drawn over. */
  #draw(task: string, share: number | undefined, figures: string[], room: number): void {
    const words = share === undefined ? figures : [percent(share).padStart(3), ...figures];
    const length = (): number => [task, ...words].join("  ").length;
    while (words.length > 1 && length() > room) words.pop();
    // The bar keeps its length while the figures change theirs.
    const cells = Math.min(BAR_CELLS.max, room - 2 - Math.max(length(), task.length + FIGURES_WIDTH));
    const hasBar = share !== undefined && cells >= BAR_CELLS.min;
    const width = Math.min(room, length() + (hasBar ? cells + 2 : 0));
    const text = hasBar
      ? [task, this.#bar(share, cells), ...words].join("  ")
      : [task, ...words].join("  ").slice(0, room);
    this.screen.write(`\r${text}${" ".repeat(Math.max(0, Math.min(this.#barWidth, room) - width))}`);
    this.#barWidth = width;
  }

  #bar(share: number, cells: number): string {
    const { hasColor, hasUnicode } = this.screen;
    const [full, empty] = hasUnicode ? "█░" : "#-";
    const done = full.repeat(Math.round(share * cells));
    const left = empty.repeat(cells - done.length);
    return hasColor ? `\x1b[36m${done}\x1b[0m\x1b[2m${left}\x1b[0m` : done + left;
  }
}
