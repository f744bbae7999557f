import { expect, test } from "vitest";
import { importPiece, markSaved } from "../../dist/embedding/pieces.js";
import { partitionOf } from "../../dist/native/table/id-index.js";
import { idsOf, NOW, onDisk, openModel, piecesOf, randomBatches, range, stateOf, train } from "./support.js";

const SEEN = { step: 0, time: NOW };
const SETTINGS = { access_threshold: 2, eviction_threshold: 80, evict_every_steps: 2, max_rows: 400 };
const TIERS = { memory: () => ({}), disk: () => onDisk(0.06) };

function open(tier, precision) {
  const embedding = { ...SETTINGS, precision, ...TIERS[tier]() };
  return openModel({ optimizer: { sparse: { name: "adam" } }, embedding });
}

/** Returns the pieces that went over. */
function copy(from, to, changedOnly) {
  return [...from.embeddings.tables].flatMap(([name, handle]) => {
    const pieces = piecesOf(handle, changedOnly);
    for (const piece of pieces) importPiece(to.embeddings.tables.get(name), piece, SEEN);
    markSaved(handle);
    return pieces;
  });
}

function isInPartitionOrder(pieces) {
  let last = 0;
  for (const { ids } of pieces) {
    for (let at = 0; at < ids.length; at += 2) {
      const partition = partitionOf(ids[at], ids[at + 1]);
      if (partition < last) return false;
      last = partition;
    }
  }
  return true;
}

const idCount = (pieces) => pieces.reduce((total, { ids }) => total + ids.length / 2, 0);

test.each([
  ["memory", "disk", "f32"],
  ["disk", "memory", "bf16"],
  ["disk", "disk", "bf16"],
])("a base and its deltas carry tables from %s to %s, in %s", async (from, to, precision) => {
  const [source, target] = [open(from, precision), open(to, precision)];
  const batches = randomBatches(35);
  await train(source, batches.slice(0, 15));
  copy(source, target, false);
  expect(stateOf(target)).toEqual(stateOf(source));
  for (const [first, end] of [
    [15, 18],
    [18, 19],
    [19, 35],
  ]) {
    await train(source, batches.slice(first, end), first);
    const pieces = copy(source, target, true);
    expect(stateOf(target)).toEqual(stateOf(source));
    for (const piece of pieces) expect(isInPartitionOrder([piece])).toBe(true);
    const changed = idCount(pieces.filter(({ kind }) => kind !== "removed"));
    if (end - first === 1) expect(changed).toBeLessThan(stateOf(source).length / 2);
  }
  expect(copy(source, target, true)).toEqual([]);
  const sizes = ({ embeddings }) => embeddings.statistics().map(({ rows, waiting }) => [rows, waiting]);
  expect(sizes(target)).toEqual(sizes(source));
});

const rowsPiece = (ids, more) => ({
  kind: "rows",
  ids: new Int32Array(ids.buffer),
  weights: new Float32Array(9 * ids.length).fill(1),
  ...more,
});

test("a large table comes in bounded pieces, ordered by partition across them", () => {
  const handle = openModel({}).embeddings.tables.get("user");
  importPiece(handle, rowsPiece(range(0, 300_000)), SEEN);
  const pieces = piecesOf(handle);
  expect(pieces).toHaveLength(4);
  expect(idCount(pieces)).toBe(300_000);
  expect(isInPartitionOrder(pieces)).toBe(true);
});

test("an imported id replaces all that was there, and counts as changed", () => {
  const model = openModel({});
  const handle = model.embeddings.tables.get("user");
  importPiece(handle, rowsPiece(idsOf(1, 2), { slots: new Float32Array(18).fill(7) }), SEEN);
  markSaved(handle);
  importPiece(handle, rowsPiece(idsOf(1)), SEEN);
  importPiece(handle, { kind: "waiting", ids: Int32Array.of(2, 0), counts: Int32Array.of(1) }, SEEN);
  expect(model.embeddings.statistics()[0]).toMatchObject({ rows: 1, waiting: 1 });
  expect(piecesOf(handle, true).find(({ kind }) => kind === "rows").slots).toEqual(new Float32Array(9));
});

test("a piece of another shape is refused, and changes nothing", () => {
  const model = openModel({});
  for (const wrong of [{ weights: new Float32Array(20) }, { slots: new Float32Array(36) }])
    expect(() => importPiece(model.embeddings.tables.get("user"), rowsPiece(idsOf(1, 2), wrong), SEEN)).toThrow(
      "width 9",
    );
  expect(stateOf(model)).toEqual([]);
});
