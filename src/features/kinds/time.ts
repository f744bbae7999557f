// A part of a time, such as its hour or its age, looked up as an id. One section of the config gives several.
import { z } from "zod";
import { grown } from "../../base/arrays.js";
import { InputError } from "../../base/errors.js";
import { option } from "../../base/option-names.js";
import { name } from "../../base/setting-types.js";
import { keyPath } from "../../base/words.js";
import { timesIn } from "../../data/values/recognize.js";
import { MICROS_PER_SECOND, timeAt } from "../../native/scan/values/times.js";
import type { ColumnValues, EncodingPlan } from "../encoding-plan.js";
import type { FeatureKind, FitInput, SettingsOf } from "../feature-kind.js";
import { pickTableUse, tableUseSchema } from "../table-use.js";
import { areDates, CALENDAR_PARTS, TIME_PARTS, usualParts } from "../time/parts.js";
import { DAY_SECONDS, isZone, localClock } from "../time/zone.js";
import { bucketKind, fitEdges } from "./bucket.js";

const AGE_BUCKETS = 16;
const MISSING_ID = -1;

const part = z.enum(TIME_PARTS);
const zone = name.refine(isZone, "expected the name of a time zone, such as UTC, Europe/Paris or Asia/Shanghai");

const keys = {
  parts: z
    .array(part)
    .describe("Of a time: each part is a feature, named `NAME.PART`. Default: those that vary in the data."),
  zone: zone.describe("Of a time: the zone of its hours and days, such as `America/New_York`. Default `UTC`."),
  buckets: bucketKind.keys.buckets,
};

const saved = z.object({
  kind: z.literal("time"),
  ...tableUseSchema.shape,
  /** An age has the event's time as its second. */
  inputs: z.array(z.string()).min(1).max(2),
  part,
  zone: zone.optional(),
  /** Of an age, in days. */
  edges: z.array(z.number()).optional(),
  /** Whether the last of its inputs is the present time where a row to predict lacks it. */
  defaultsToNow: z.boolean(),
});

type TimeFeature = z.infer<typeof saved>;
type Input = FitInput<SettingsOf<typeof keys>>;

const secondsIn = (cells: readonly string[]): number[] => timesIn(cells).map((time) => time / MICROS_PER_SECOND);
const known = (values: readonly number[]): number[] => values.filter((value) => !Number.isNaN(value));

/** It is rounded as the edges of buckets are. */
const ageInDays = (then: number, now: number): number => Math.fround((now - then) / DAY_SECONDS);

async function fitAge({ name, column, settings, cells, eventTime }: Input): Promise<Partial<TimeFeature>> {
  if (eventTime === undefined || eventTime.column === column)
    throw new InputError(
      `${keyPath(["features", name, "parts"])} has "age", which is counted up to the time of the event; name another column of type time with ${option("data.timestamp")}, or remove that part`,
    );
  const [thens, nows] = [secondsIn(await cells()), secondsIn(await eventTime.cells())];
  const ages = known(thens.map((then, row) => ageInDays(then, nows[row])));
  const edges = await fitEdges(name, settings.buckets ?? AGE_BUCKETS, async () => ages);
  return { inputs: [column, eventTime.column], edges, defaultsToNow: true };
}

/** Gives a function that reads a row's time in seconds, or NaN. */
function timeReader(plan: EncodingPlan, name: string, defaultsToNow: boolean) {
  const column = plan.idColumn(name);
  return ({ ids, offsets, now }: ColumnValues, rows: number, row: number): number => {
    const seconds = timeAt(ids, 2 * offsets[column * rows + row]) / MICROS_PER_SECOND;
    return defaultsToNow && Number.isNaN(seconds) ? now : seconds;
  };
}

/** Gives a function from a row to its id, which is NaN where a time is missing. */
function idReader({ inputs, part, zone = "UTC", edges = [], defaultsToNow }: TimeFeature, plan: EncodingPlan) {
  const lastTime = timeReader(plan, inputs[inputs.length - 1], defaultsToNow);
  if (part !== "age") {
    const [clock, idOf] = [localClock(zone), CALENDAR_PARTS[part]];
    return (columns: ColumnValues, rows: number, row: number): number => {
      const seconds = lastTime(columns, rows, row);
      return Number.isNaN(seconds) ? seconds : idOf(clock(Math.floor(seconds)));
    };
  }
  const [firstTime, rounded] = [timeReader(plan, inputs[0], false), edges.map(Math.fround)];
  return (columns: ColumnValues, rows: number, row: number): number => {
    const age = ageInDays(firstTime(columns, rows, row), lastTime(columns, rows, row));
    let bucket = 0;
    while (bucket < rounded.length && rounded[bucket] <= age) bucket++;
    return Number.isNaN(age) ? age : bucket;
  };
}

export const timeKind = {
  type: "time" as const,
  reads: "time",
  keys,
  saved,

  async inferSettings({ column, settings, cells, eventTime }) {
    const role = eventTime && (eventTime.column === column ? "event" : "other");
    const { parts = usualParts(known(secondsIn(await cells())), role), buckets = AGE_BUCKETS } = settings;
    return parts.includes("age") ? { parts, buckets } : { parts };
  },

  async fit(input) {
    const { name, column, settings, cells, table, eventTime, mayBeEventTime } = input;
    const all = secondsIn(await cells());
    const seconds = known(all);
    // A date is the same day in every zone.
    const hasClock = !areDates(seconds);
    const zone = hasClock ? settings.zone : undefined;
    // Where no column is named as the event's time, one with a clock that no row lacks is taken to be it.
    const seemsEventTime = mayBeEventTime && hasClock && seconds.length === all.length;
    const defaultsToNow = eventTime?.column === column || seemsEventTime;
    const features: TimeFeature[] = [];
    for (const part of new Set(settings.parts)) {
      const use = { ...table, name: `${name}.${part}`, table: `${table.table}.${part}` };
      const details = part === "age" ? await fitAge(input) : zone && { zone };
      features.push({ kind: "time", ...use, inputs: [column], part, defaultsToNow, ...details });
    }
    return features;
  },

  fittedSettings: ({ edges = [] }) => (edges.length === 0 ? {} : { buckets: edges }),

  tableUse: (feature) => pickTableUse(feature),

  encode(feature, plan) {
    const idOf = idReader(feature, plan);
    plan.addLookup((lookup) => (columns, batch) => {
      const { rows, offsets } = batch;
      const first = offsets[lookup * rows];
      batch.ids = grown(batch.ids, 2 * (first + rows));
      for (let row = 0; row < rows; row++) {
        const found = idOf(columns, rows, row);
        const id = Number.isNaN(found) ? MISSING_ID : found;
        batch.ids[2 * (first + row)] = id;
        batch.ids[2 * (first + row) + 1] = Math.floor(id / 2 ** 32);
        offsets[lookup * rows + row + 1] = first + row + 1;
      }
    });
  },

  describe: ({ part, zone }) => (part === "age" ? "age in buckets" : `${part}${zone ? ` in ${zone}` : ""}`),
} satisfies FeatureKind<TimeFeature, typeof keys>;
