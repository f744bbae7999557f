// A wrong call must throw, and never corrupt memory.
import { describe, expect } from "vitest";
import { Scope, Update } from "../../dist/native/dense/constants.js";
import { encodeCalls, encodeFields } from "../../dist/native/dense/plan.js";
import { ColumnSpec, NumberKind } from "../../dist/native/scan/constants.js";
import { makeIndex, makeLayout, makeScan, makeStore } from "./inputs.js";
import { nameOf, natives, nativeTest, range, reference, ruleOf, seeded } from "./support.js";

const ints = (...values) => Int32Array.from(values);
const floats = (length) => new Float32Array(length);
const MOST = 2 ** 31 - 1;
const secondColumn = (key) => `layout.columns.${ColumnSpec.length + ColumnSpec[key]}`;

const bags = () => ({ rows: 2, offsets: ints(0, 1, 3), lookups: ints(0, 0, 1, 0), inverse: ints(0, 1, 0) });
const pooling = () => ({ ...bags(), values: floats(6), rowWidth: 3, from: 0, to: 3, pooled: floats(6), stride: 3 });
const POOLING = ["offsets", "inverse", "values", "pooled", "offsets.0=-1", "offsets.1=4", "offsets.2=4"].concat(
  ["inverse.0=2", "inverse.0=-1", "lookups.1=1", "lookups.3=1", "lookups.3=-1"],
  ["rows=3", "to=4", "from=4", "stride=2", "rowWidth=0"],
);

const folding = () => ({
  ...bags(),
  folds: ints(0, 6),
  values: floats(32),
  rowWidth: 16,
  from: 0,
  to: 2,
  pooled: floats(4),
  stride: 2,
});
const FOLDING = ["offsets", "inverse", "folds", "values", "pooled", "offsets.0=-1", "offsets.2=4"].concat(
  ["inverse.0=2", "inverse.0=-1", "folds.0=-1", "folds.1=7", "lookups.1=1"],
  ["rows=3", "to=1", "from=1", "rowWidth=8", "stride=1", "lookups.3=1"],
);

function placed(kernels) {
  const index = makeIndex(kernels, [{ words: 4, capacity: 4 }]);
  kernels.putEntries({ index, table: 0, entries: ints(5, 0, 2, 1) });
  return { index, keys: ints(5, 0, 0), places: ints(3) };
}
const INDEX = ["index.tables", "index.tables.0=1", "index.tables.1=5"];
const sliced = (kernels) => ({
  ...placed(kernels),
  slices: ints(0, 0, 1),
  placeCounts: ints(1, 0, 0, 0),
  entryStarts: ints(4),
});
const SLICED = [...INDEX, "keys", "places", "placeCounts", "entryStarts", "slices.0=1", "slices.1=-1", "slices.2=2"];

function evicting(kernels) {
  const index = makeIndex(kernels, [{ words: 6, capacity: 4 }]);
  kernels.putEntries({ index, table: 0, entries: ints(5, 0, 2, 1, 0, 0) });
  return { index, table: 0 };
}

const selection = (kernels) => ({
  store: makeStore(kernels, { width: 3, slots: 1, bf16: true }, 8),
  places: ints(2, 7),
  keys: ints(1, 0, 0, 2, 0, 0),
  seeds: ints(1),
});
const ROWS = ["places.1=8", `places.1=${MOST}`, "store.slots=2", "store.pageShift=31", "store.width=0"];
const SEEDED = [...ROWS, "keys", "seeds", "keys.2=1", "keys.5=-1"];
const copying = (kernels) => ({ ...selection(kernels), from: 0, to: 5, buffer: new Int32Array(10), stride: 5 });
const COPYING = [...ROWS, "buffer", "to=6", "from=6", "stride=4", "stride=6"];

function plan() {
  const at = (scope, offset, stride) => ({ scope, offset, stride });
  const operands = [at(Scope.lane, 44, 2), at(Scope.batch, 32, 2), at(Scope.shared, 0, 2)];
  const fields = [0, 1].map((column) => ({ lookup: 0, column, dim: 1 }));
  const calls = [{ kernel: "matmul", width: 2, depth: 2, operands, fields }];
  const encoded = { calls: encodeCalls(calls), fields: encodeFields(calls) };
  const ids = { ids: new Int32Array(12), offsets: ints(...range(7)) };
  return {
    arena: floats(52),
    ...encoded,
    ids,
    rows: 6,
    tileRows: 2,
    lanes: 2,
    workers: 2,
    laneSize: 4,
    seconds: floats(2),
  };
}

/** For each kernel, a call with nothing to spare and ways to spoil it: `path=value`, or an array to cut short. */
const CASES = {
  runPlan: [
    plan,
    [
      "arena",
      "calls",
      "seconds",
      "rows=11",
      "rows=-1",
      "tileRows=3",
      "tileRows=0",
      "lanes=3",
      "lanes=0",
      "workers=3",
      "workers=0",
      "laneSize=5",
    ],
    ["calls.0=99", "calls.0=-1", "calls.1=3", "calls.1=-1", `calls.2=${MOST}`, "calls.7=0", "calls.7=5"],
    ["calls.8=45", "calls.8=-1", "calls.9=-2", `calls.12=${MOST}`, "calls.13=2", "calls.14=49", "calls.15=51"],
    ["calls.6=0", "calls.6=-2"],
    ["ids.offsets", "fields.0=-1", "fields.4=1", "fields.1=1", "fields.1=-1", "fields.2=-1", "fields.6=0"],
    ["fields.3=0", "fields.7=2"],
  ],
  sortEvents: [
    () => ({ events: new Int32Array(12), words: 6, sorted: new Int32Array(12) }),
    ["events", "sorted", "words=4", "words=8", "words=0"],
  ],
  sampledSoftmax: [
    () => ({
      ...{ dim: 2, queries: floats(4), targets: ints(0, 2), weights: floats(2).fill(1), mixed: true },
      ...{ candidates: floats(6), corrections: floats(3), masked: ints(1, 3), maskRanges: ints(0, 1, 0, 2) },
      ...{ queryGradients: floats(4), candidateGradients: floats(6) },
    }),
    ["queries", "weights", "candidates", "corrections", "masked", "maskRanges", "queryGradients", "candidateGradients"],
    ["dim=0", "dim=3", "targets.0=-1", "targets.1=3", "maskRanges.0=-1", "maskRanges.0=2", "maskRanges.3=3"],
  ],
  topItems: [
    () => ({
      ...{ dim: 2, k: 2, vectors: floats(6), queries: floats(4), scales: floats(3), among: ints(0, 2) },
      ...{ excluded: { items: ints(1, 2), offsets: ints(0, 1, 2) }, items: new Int32Array(4), scores: floats(4) },
    }),
    ["vectors", "queries", "scales", "items", "scores", "dim=0", "dim=3", "k=0", "k=3"],
    ["among.0=-1", "among.0=2", "among.1=3", "excluded.items", "excluded.offsets", "excluded.offsets.0=-1"],
  ],
  sumLanes: [() => ({ values: floats(7), length: 3, lanes: 2, laneSize: 4 }), ["values", "lanes=3", "length=5"]],
  updateDense: [
    () => ({ rule: ruleOf(Update.adam), weights: floats(3), gradient: floats(3), slots: floats(6) }),
    ["gradient", "slots", "rule.update=6"],
  ],
  dedupe: [
    () => ({
      ...bags(),
      ids: ints(1, 0, 2, 0, 3, 0),
      times: ints(1, 2),
      keys: new Int32Array(9),
      starts: ints(0, 0),
      slices: ints(0, 0, 0),
      occurrences: ints(0, 0, 0),
      latest: ints(0, 0, 0),
    }),
    ["ids", "times", "keys", "starts", "slices", "occurrences", "latest", "inverse", "offsets"],
    ["offsets.0=-1", "offsets.1=9", "offsets.2=4", "lookups.0=1", "lookups.0=-1", "lookups.1=1"],
  ],
  pool: [pooling, POOLING],
  unpool: [
    () => ({ ...pooling(), starts: ints(0, 2), clear: true }),
    POOLING,
    ["starts.0=1", "starts.1=3", "lookups.0=1"],
  ],
  claimLines: [
    () => ({
      ...{ places: ints(2, 3), lineOf: ints(0, 0, 2), states: ints(1, 1), step: 16 },
      ...{ found: ints(0, 0), claim: ints(0, 0, 0) },
    }),
    ["states", "found", "claim", "lineOf.2=3", "lineOf.2=-1"],
  ],
  sortLines: [
    () => ({ lines: ints(3, 0), pageShift: 1, pairs: new Int32Array(4), starts: ints(0, 0, 0) }),
    ["pairs", "starts", "lines.0=4", "pageShift=0", "pageShift=31"],
  ],
  sortTerms: [
    () => ({
      ...{ ...bags(), lookups: ints(0, 0, 2, 0), weights: floats(3), stride: 3 },
      ...{ starts: ints(0, 0, 0), addresses: ints(0, 0, 0), scales: floats(3) },
    }),
    ["offsets", "inverse", "weights", "starts", "addresses", "scales", "offsets.0=-1", "offsets.1=4", "offsets.2=4"],
    ["inverse.0=2", "inverse.0=-1", "lookups.1=1", "rows=3"],
  ],
  poolOtherFolds: [folding, FOLDING],
  observe: [
    (kernels) => ({
      ...sliced(kernels),
      resumes: false,
      occurrences: ints(1),
      latest: ints(1),
      step: 0,
      mark: 1 << 30,
      thresholds: ints(1),
    }),
    [...SLICED, "occurrences", "latest", "thresholds"],
  ],
  placeNewKeys: [
    (kernels) => ({
      ...sliced(kernels),
      ...{ places: ints(0), freed: ints(7), firstUnused: 9 },
      fresh: { keys: ints(0, 0, 0), places: ints(0), origins: ints(0) },
    }),
    [...SLICED, "fresh.keys", "fresh.places", "fresh.origins", "placeCounts.0=2", "placeCounts.0=-1", "places.0=1"],
    ["keys.0=6", "freed.0=0", "firstUnused=1", `firstUnused=${MOST}`],
  ],
  countPriorities: [
    (kernels) => ({ ...evicting(kernels), waiting: false, digits: ints(1), low: 0, shift: 0, histogram: ints(0) }),
    [...INDEX, "index.tables.1=4", "table=1", "low=-1", "shift=32"],
  ],
  removeEntries: [
    (kernels) => ({
      ...evicting(kernels),
      ...{ victims: { age: { time: 9, step: 0 } }, progress: ints(0, 0), removed: new Int32Array(6), room: 1 },
    }),
    [
      ...INDEX,
      "index.tables.1=4",
      "table=1",
      "progress",
      "removed",
      "progress.0=-1",
      "progress.0=5",
      "room=0",
      "room=2",
    ],
  ],
  rehash: [
    (kernels) => {
      const { pages } = placed(kernels).index;
      pages.allocate(1, 36);
      return { pages, moves: ints(0, 1, 4) };
    },
    ["moves.0=1", "moves.0=2", "moves.1=0", "moves.1=-1", "moves.2=5"],
  ],
  findPlaces: [placed, [...INDEX, "keys", "keys.2=1", "keys.2=-1"]],
  findEntries: [
    (kernels) => ({ ...placed(kernels), entries: new Int32Array(6) }),
    [...INDEX, "keys", "entries", "keys.2=1"],
  ],
  setPlaces: [placed, [...INDEX, "keys", "keys.2=1", "keys.0=6", "places.0=0"]],
  putEntries: [(kernels) => ({ ...placed(kernels), table: 0, entries: ints(6, 0, 2, 1) }), [...INDEX, "table=1"]],
  selectEntries: [
    () => ({
      ...{ entries: ints(6, 0, 2, 1), words: 4, mask: 0, marks: 0, first: 0, most: 1, unmarks: true },
      ...{ selected: ints(0, 0, 0, 0), starts: new Int32Array(2049) },
    }),
    ["selected", "starts", "words=3", "words=5", "first=-1", "first=1025", "most=-1"],
  ],
  copyColumn: [
    () => ({ from: ints(1, 2, 3), fromStride: 2, into: ints(0, 0, 0, 0), stride: 3 }),
    ["from", "fromStride=3", "fromStride=-1", "stride=0", "stride=1"],
  ],
  changeHeat: [
    () => ({ heat: new Uint8Array(4), places: ints(-1, 3), next: new Uint8Array(256), counted: 1 }),
    ["heat", "next", "places.1=4"],
  ],
  pickOnDisk: [
    () => ({
      keys: ints(5, 0, 0),
      places: ints(-1),
      picked: { keys: ints(0, 0, 0), places: ints(0), origins: ints(0) },
    }),
    ["keys", "picked.keys", "picked.places", "picked.origins"],
  ],
  initEmbeddings: [
    (kernels) => ({ ...selection(kernels), deviation: 1, slotStarts: floats(3) }),
    [...SEEDED, "slotStarts"],
  ],
  gatherEmbeddings: [(kernels) => ({ ...selection(kernels), values: floats(6) }), [...ROWS, "values"]],
  updateEmbeddings: [
    (kernels) => ({
      ...selection(kernels),
      rule: ruleOf(Update.adagrad),
      gradient: floats(6),
      from: 0,
      to: 3,
      step: 0,
    }),
    [...SEEDED, "gradient", "to=4", "from=-1", `rule.update=${Update.adam}`],
  ],
  addCounts: [
    (kernels) => ({
      ...selection(kernels),
      store: makeStore(kernels, { width: 3, slots: 0, bf16: false }, 8),
      sums: floats(6),
      step: 0,
    }),
    [...ROWS, "keys", "sums", "step=-1"],
  ],
  readCached: [
    () => ({
      keys: ints(7, 0, 0),
      tables: ints(0, 0),
      directory: new Int32Array(Float64Array.of(1, 0).buffer),
      ring: ints(0, 1, 7, 0, 5, 6),
      written: 6,
      wrappedAt: 0,
      words: 2,
      stored: ints(0, 0),
      places: ints(0),
    }),
    ["tables", "directory", "stored", "places", "keys.2=1", "keys.2=-1", "tables.0=32", "tables.1=-1"],
    ["ring.1=2", "ring.1=-1", "wrappedAt=-5", "words=0", "words=3"],
  ],
  readRecords: [copying, COPYING],
  writeRecords: [copying, COPYING],
  scanText: [
    () => makeScan("1,2|3", makeLayout(["number", ["id", "|"]]), { rows: 1, words: 7 }),
    ["cursor", "rowOffsets", "cursor.0=6", "cursor.0=-1", "cursor.1=-1", "cursor.2=8", "cursor.2=-1"],
    [
      "layout.fixedWords=2",
      "layout.columns.0=99",
      "layout.columns.1=-1",
      `${secondColumn("word")}=2`,
      "layout.delimiter=0",
    ],
  ],
  scanJson: [
    () => {
      const layout = { ...makeLayout(["label", "class"]), names: Buffer.from("a\0b\0"), limits: ints(0, 1, 7, 0) };
      return makeScan('{"a": 0, "b": "tea"}', layout, { rows: 1, words: 2 });
    },
    [
      "layout.classes",
      "layout.columns.7=-1",
      `${secondColumn("classCount")}=9`,
      "layout.limits.0=2",
      "layout.limits.1=-1",
    ],
  ],
  encodeNumbers: [
    () => ({
      rows: 1,
      numbers: floats(1),
      numberCount: 1,
      outputs: ints(NumberKind.standardize, 0, 0, 0, 2, NumberKind.edgeBucket, 0, 0, 1, 2),
      constants: ints(0, 0, 1, 1),
      dense: floats(1),
      denseWidth: 1,
      firstDense: 0,
      offsets: ints(1, 0),
      ids: ints(0, 0, 0, 0),
    }),
    [
      "numbers",
      "constants",
      "dense",
      "offsets",
      "ids",
      "rows=2",
      "offsets.0=2",
      "offsets.0=-1",
      "firstDense=1",
      "denseWidth=2",
    ],
    ["outputs.0=6", "outputs.0=-1", "outputs.1=1", "outputs.1=-1", "outputs.3=1", "outputs.8=-1", "outputs.9=3"],
  ],
  decodeRuns: [
    () => ({ bytes: Uint8Array.of(3, 0xe4, 0xe4), width: 2, values: new Int32Array(8), counted: 1 }),
    ["width=32", "width=-1"],
  ],
  placeValues: [() => ({ levels: ints(1, 0, 1), defined: 1, places: ints(4) }), ["places", "defined=-1"]],
  copyCells: [
    () => ({
      columns: [{ words: ints(1, 2, 3, 4), size: 2, indices: ints(1, 0), word: 1 }],
      records: new Int32Array(6),
      starts: ints(0, 3),
    }),
    ["records", "starts.0=-1", "starts.1=4"],
    ["words", "indices", "indices.0=2", "indices.0=-1", "size=3", "size=0", "word=2"].map((one) => `columns.0.${one}`),
  ],
  countMissing: [
    () => ({
      rows: 1,
      checkedRows: 1,
      numbers: floats(1),
      numberCount: 1,
      offsets: ints(0, 1),
      ids: ints(0, 0),
      rules: ints(0, 0, 0),
      counts: ints(0, 0),
    }),
    ["numbers", "offsets", "ids", "counts", "checkedRows=2", "offsets.0=1", "offsets.0=-1"],
  ],
  crossIds: [
    () => ({ rows: 1, parts: ints(0, 1), lookup: 2, offsets: ints(0, 1, 2, 0), ids: ints(1, 0, 2, 0, 0, 0) }),
    ["offsets", "parts.1=2", "parts.0=-1", "lookup=3", "offsets.0=-1", "offsets.1=3", "offsets.2=4"],
  ],
  copyFields: [
    () => ({
      source: ints(7, 3, 1, 9, 9),
      starts: ints(0),
      fields: ints(0, 2, 1, 0, 0, 1, 0, 2, 2, 0),
      target: ints(0, 0, 0, 0, 0),
      fixedWords: 3,
      used: 3,
      blank: ints(0, 0, 0),
    }),
    ["source", "blank", "starts.0=3", "used=2", "used=6", "fields.1=3", "fields.5=4", "fields.7=1", "source.2=-1"],
  ],
  indexRecords: [
    () => ({ index: { records: ints(5, 6), keyWords: ints(1), slots: ints(0) }, starts: ints(0) }),
    ["index.records", "index.keyWords", "index.slots", "starts.0=1", "starts.0=-1", "index.slots.0=2"],
  ],
  findRecords: [
    () => ({
      index: { records: ints(5, 6), keyWords: ints(1), slots: ints(1) },
      records: ints(6),
      keyWords: ints(0),
      starts: ints(0),
      found: ints(0),
    }),
    ["index.records", "records", "found", "keyWords.0=1", "keyWords.0=-1", "index.slots.0=-1", "records.0=7"],
  ],
  collate: [
    () => ({
      records: ints(0, 0, 4, 1, 9, 9),
      starts: ints(0),
      labelCount: 1,
      numberCount: 1,
      lists: ints(1),
      labels: floats(1),
      numbers: floats(1),
      offsets: ints(0, 0),
      ids: ints(0, 0),
    }),
    ["records", "labels", "numbers", "offsets", "starts.0=3", "starts.0=-1", "records.2=5", "records.3=-1"],
  ],
};

function replace(args, path, change) {
  const keys = path.split(".");
  const owner = keys.slice(0, -1).reduce((object, key) => object[key], args);
  owner[keys.at(-1)] = change(owner[keys.at(-1)]);
}

/** The path of every number that says where or how much. */
function integerPaths(value, prefix = []) {
  if (typeof value === "number") return [prefix.join(".")];
  if (!(value instanceof Int32Array || value?.constructor === Object)) return [];
  return Object.keys(value).flatMap((key) => integerPaths(value[key], [...prefix, key]));
}

describe.each(Object.entries(CASES))("%s", (name, [make, ...spoilers]) => {
  nativeTest("refuses wrong lengths, offsets and places, and works afterwards", () => {
    for (const kernels of natives) {
      for (const spoiler of spoilers.flat()) {
        const [path, value] = spoiler.split("=");
        const args = make(kernels);
        replace(args, path, (old) => (value === undefined ? old.slice(0, -1) : Number(value)));
        expect(() => kernels[name](args), `${spoiler}, ${nameOf(kernels)}`).toThrow(/out of range/);
      }
      kernels[name](make(kernels));
    }
  });

  nativeTest("refuses arguments of the wrong type", () => {
    const [kernels] = natives;
    for (const args of [undefined, null, 5, {}]) expect(() => kernels[name](args)).toThrow();
    const arrays = Object.keys(make(kernels)).filter((key) => make(kernels)[key] instanceof Float32Array);
    for (const key of arrays) {
      for (const wrong of [
        new Float64Array(99),
        new Int32Array(99),
        range(99),
        ["seconds", "scales"].includes(key) ? null : undefined,
      ]) {
        expect(() => kernels[name]({ ...make(kernels), [key]: wrong }), key).toThrow(/out of range/);
      }
    }
  });

  // A miss here is a crash, or a report from the sanitizer.
  nativeTest("runs or refuses whatever integers it is given", () => {
    const random = seeded(17);
    for (const kernels of natives) {
      for (const _ of range(150)) {
        const args = make(kernels);
        for (const _ of range(1 + random.below(2))) {
          const value = random.pick([-MOST - 1, -1, 0, 1, 2, 3, 5, 17, 65_536, MOST]);
          replace(args, random.pick(integerPaths(args)), () => value);
        }
        try {
          kernels[name](args);
        } catch (error) {
          expect(error.message).toMatch(/out of range/);
        }
      }
    }
  });
});

describe.skipIf(natives.length === 0).each(natives)("$name on $threads threads", (kernels) => {
  const gather = (args) => () => kernels.gatherEmbeddings({ ...args, values: floats(6) });

  nativeTest("refuses the reference's pages, and a released page", () => {
    expect(gather(selection(reference))).toThrow(/pages/);
    const args = selection(kernels);
    args.store.pages.release(0);
    expect(gather(args)).toThrow(/places/);
    expect(args.store.views[0]).toHaveLength(0);
  });

  nativeTest("refuses a page of no size or an impossible number", () => {
    const pages = kernels.createPages(false);
    for (const words of [0, -1, 2 ** 31]) expect(() => pages.allocate(0, words)).toThrow(/words/);
    expect(() => pages.allocate(-1, 1)).toThrow(/page/);
  });

  nativeTest("does not probe a full segment for ever", () => {
    const args = placed(kernels);
    args.index.segments[0][0].fill(9);
    expect(() => kernels.findPlaces(args)).toThrow(/no empty entry/);
  });

  nativeTest("refuses features whose ids overlap, which threads would fight over", () => {
    const args = { ...CASES.dedupe[0](), rows: 1, offsets: ints(0, 1, 0, 1), starts: ints(0, 0, 0) };
    expect(() => kernels.dedupe({ ...args, lookups: ints(0, 0, 0, 0, 1, 2, 0, 0) })).toThrow(/offsets/);
  });

  nativeTest("refuses a short buffer before it reads", async () => {
    const reads = { requests: ints(-1, 0), words: 2, buffer: ints(0), threads: 1 };
    expect(() => kernels.readScattered(reads)).toThrow(/buffer/);
    await expect(async () => kernels.readScatteredLater(reads)).rejects.toThrow(/buffer/);
  });
});
