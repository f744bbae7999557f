import { expect, test } from "vitest";
import { exportModel, serve, train } from "../../dist/index.js";
import { lines, range, read, refusal, saved } from "../data/support.js";
import { seeded } from "../native/support.js";
import { probabilities, scratch } from "../support/run.js";

const [HOUR, DAY] = [3_600_000, 86_400_000];
const iso = (time) => new Date(time).toISOString();
const fileOf = (header, rows) => saved(lines([`label,${header}`, ...rows.map((row, at) => `${at % 2},${row}`)]));
const idsOf = ({ rows }, name) => rows.map((row) => Number(BigInt.asIntN(64, row[name][0])));

test.each(["UTC", "America/New_York", "Australia/Lord_Howe", "Asia/Kathmandu"])(
  "the parts of a time are what the clocks of %s show",
  async (zone) => {
    const random = seeded(22);
    const aroundChanges = [Date.UTC(2024, 2, 10, 7), Date.UTC(2024, 9, 5, 15, 30)].flatMap((time) => [time - 1, time]);
    const times = [...aroundChanges, ...range(200, () => DAY * (random.below(40_000) - 20_000) + random.below(DAY))];
    const parts = ["hour", "weekday", "day", "month", "year"];
    const data = await read(fileOf("at", times.map(iso)), { features: { at: { parts, zone } } });
    const numeric = { hour: "numeric", day: "numeric", month: "numeric", year: "numeric" };
    const clock = new Intl.DateTimeFormat("en-US", { timeZone: zone, hourCycle: "h23", weekday: "short", ...numeric });
    for (const part of parts) {
      const shown = times.map((time) => clock.formatToParts(time).find(({ type }) => type === part).value);
      const numberOf = part === "weekday" ? (name) => "MonTueWedThuFriSatSun".indexOf(name) / 3 : Number;
      expect(idsOf(data, `at.${part}`), part).toEqual(shown.map(numberOf));
    }
  },
);

test("a date keeps its weekday in any zone, and a missing one has its own id", async () => {
  const data = await read(fileOf("day", ["2024-06-03", "2024-06-09", ""]), {
    features: { day: { zone: "America/Los_Angeles" } },
  });
  expect(idsOf(data, "day.weekday")).toEqual([0, 6, -1]);
});

test("an age is counted up to the time of its row", async () => {
  const rows = ["1950-06-01,2024-01-01", "2006-01-02,2024-01-01", "2006-01-02,2024-01-03", ",2024-01-01"];
  const features = { at: { parts: [] }, born: { buckets: [18 * 365.25, 65 * 365.25], type: "time" } };
  const data = await read(fileOf("born,at", rows), { data: { timestamp: "at" }, features });
  expect(idsOf(data, "born.age")).toEqual([2, 0, 1, -1]);
});

test.each([
  [{ parts: ["age"] }, /"age".*data.timestamp/],
  [{ type: "time", transform: "log" }, /transform does not apply/],
])("%j is refused", async (at, message) => {
  expect(await refusal(read(fileOf("at", ["2024-01-01"]), { features: { at } }))).toMatch(message);
});

const START = Date.UTC(2024, 2, 1);
const EVENTS = range(400, (row) => {
  const time = START + row * 0.9 * HOUR;
  const hour = new Date(time).getUTCHours();
  return {
    click: Number(hour >= 18),
    site: `s${row % 3}`,
    at: iso(time),
    born: iso((row - 200) * 50 * DAY).slice(0, 10),
  };
});
const eventFile = (rows) => saved(lines([Object.keys(rows[0]), ...rows.map(Object.values)]));
const QUICK = { model: { type: "lr" }, train: { epochs: 3, batch_size: 32, holdout: 0 } };

async function tablesOf(config, rows = EVENTS) {
  const { tables } = await train(
    { ...QUICK, ...config, data: { train: eventFile(rows), timestamp: "at" } },
    { out: scratch().file("run"), threads: 1 },
  );
  return tables.map(({ name }) => name);
}

test("the timestamp gives features, unless it is ignored, only evicts, or is a position", async () => {
  const rows = EVENTS.map(({ born, ...row }) => row);
  expect(await tablesOf({}, rows)).toEqual(["site", "at.hour", "at.weekday"]);
  expect(await tablesOf({ features: { at: { type: "ignore" } } }, rows)).toEqual(["site"]);
  expect(await tablesOf({ embedding: { eviction_threshold: 1e6 } }, rows)).toEqual(["site"]);
  expect(
    await tablesOf(
      {},
      rows.map((row, at) => ({ ...row, at })),
    ),
  ).toEqual(["site"]);
});

test("the run, its export and HTTP agree, and a time that is not sent is now", async () => {
  const [out, exportDir] = ["run", "export"].map((name) => scratch().file(name));
  const features = { at: { zone: "Europe/Paris" }, site_hour: { columns: ["site", "at.hour"] } };
  const data = eventFile(EVENTS);
  await train({ ...QUICK, features, data: { train: data, timestamp: "at" } }, { out, threads: 1 });
  await exportModel({ modelDir: out, exportDir });
  const scores = await probabilities(out, data, { threads: 1 });
  expect(scores[21]).toBeGreaterThan(scores[0]);
  const closeTo = scores.map((score) => expect.closeTo(score, 6));
  expect(await probabilities(exportDir, data, { threads: 1 })).toEqual(closeTo);

  const server = await serve(exportDir, { port: 0, threads: 1 });
  const ask = async (instances) => {
    const body = JSON.stringify({ instances });
    return (await (await fetch(`${server.url}/v1/models/default:predict`, { method: "POST", body })).json())
      .predictions;
  };
  try {
    expect(await ask(EVENTS.map((row) => ({ ...row, at: Date.parse(row.at) })))).toEqual(closeTo);
    // The hour may turn while this runs.
    const { site, born } = EVENTS[0];
    const [before, [score], after] = [Date.now(), await ask([{ site, born }]), Date.now()];
    const untimed = await probabilities(out, eventFile([{ site, born }]), { threads: 1 });
    const timed = await ask([before, after, Date.now()].map((at) => ({ site, born, at })));
    for (const one of [score, ...untimed])
      expect(Math.min(...timed.map((other) => Math.abs(other - one)))).toBeLessThan(1e-6);
  } finally {
    await server.close();
  }
});
