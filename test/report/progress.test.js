import fc from "fast-check";
import { expect, test } from "vitest";
import { formatDuration, ProgressDisplay } from "../../dist/report/progress.js";

/** A display on a clock that the test moves. `rows` is what a terminal would show. */
function screenOf(columns, looks = {}) {
  const screen = { text: "", now: 0 };
  screen.display = new ProgressDisplay(
    { write: (text) => (screen.text += text), columns: () => columns, hasColor: false, hasUnicode: false, ...looks },
    () => screen.now,
  );
  screen.at = (seconds, update) => {
    screen.now = 1000 * seconds;
    screen.display.update({ task: "Training", unit: "row", ...update });
  };
  screen.rows = () =>
    screen.text.split("\n").map((row) =>
      row
        .split("\r")
        .reduce((shown, over) => over + shown.slice(over.length))
        .trimEnd(),
    );
  return screen;
}

test("a terminal gets a bar with the time left, the loss and the rate, counted from where a resume began", () => {
  const { at, rows } = screenOf(80);
  at(0, { done: 400_000, total: 1_000_000 });
  at(2, { done: 500_000, total: 1_000_000, loss: 0.45678 });
  expect(rows()).toEqual(["Training  #########--------  50%  10 s left  loss 0.4568  50,000 rows/s"]);
});

test("a log line takes the bar's place, and nothing of the bar stays at the end", () => {
  const { at, rows, display } = screenOf(80);
  at(0, { done: 0, total: 100 });
  at(1, { done: 10, total: 100 });
  display.line("Saved.");
  at(2, { done: 20, total: 100 });
  expect(rows()).toEqual(["Saved.", expect.stringMatching(/^Training .* 20%/)]);
  display.clear();
  expect(rows()).toEqual(["Saved.", ""]);
});

test("a pipe gets a plain line every ten seconds, and a stream no share", () => {
  const screen = screenOf(undefined, { hasColor: true });
  for (let second = 0; second <= 25; second++)
    screen.at(second, { done: second * 2 ** 20, unit: "byte", task: "Reading" });
  expect(screen.text).toBe("Reading: 10 MiB, 1 MiB/s.\nReading: 20 MiB, 1 MiB/s.\n");
});

test("the rate follows the recent past, and each task has its own", () => {
  const { at, rows } = screenOf(undefined);
  for (let second = 0; second <= 200; second++)
    at(second, { done: second <= 100 ? second : 100 + 10 * (second - 100) });
  expect(rows().at(-2)).toBe("Training: 1,100 rows, 10 rows/s.");
  for (const start of [300, 400]) {
    at(start, { task: "Evaluating", done: 0, total: 100 });
    at(start + 10, { task: "Evaluating", done: 50, total: 100 });
    expect(rows().at(-2)).toBe("Evaluating: 50%, 10 s left, 5 rows/s.");
  }
});

test("colour is the only escape that is written", () => {
  const [plain, colored] = [false, true].map((hasColor) => {
    const screen = screenOf(100, { hasColor, hasUnicode: true });
    for (const second of [0, 1, 2]) screen.at(second, { done: second, total: 4 });
    return screen.text;
  });
  expect(plain).not.toContain("\x1b");
  expect(colored).not.toBe(plain);
  expect(["[36m", "[2m", "[0m"].reduce((text, code) => text.replaceAll(`\x1b${code}`, ""), colored)).toBe(plain);
});

test("the bar never reaches the last column, and never shows a figure that is none", () => {
  const update = fc.record({ done: fc.nat(1e9), total: fc.option(fc.nat(1e9), { nil: undefined }) });
  const check = (columns, updates) => {
    const screen = screenOf(columns);
    for (const [second, one] of updates.entries()) screen.at(second, { ...one, loss: 0.5 });
    for (const drawn of screen.text.split("\r")) expect(drawn.length).toBeLessThan(columns);
    expect(screen.text).not.toMatch(/NaN|Infinity|\d{3}%| -\d/);
  };
  fc.assert(fc.property(fc.integer({ min: 1, max: 200 }), fc.array(update), check), { seed: 1 });
});

test("durations", () => {
  expect([0.2, 59.4, 59.6, 3599, 7325].map(formatDuration)).toEqual([
    "1 s",
    "59 s",
    "1 min 0 s",
    "59 min 59 s",
    "2 h 2 min",
  ]);
});
