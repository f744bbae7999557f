// Measures embedding tables alone: their size and pauses while growing, and their speed beside PyTorch.
import { rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { usableCpus } from "../../dist/base/machine.js";
import { randomWord } from "../../dist/native/hash.js";
import { alternate, medianOf, run } from "../support.js";

const WIDTH = 16;
const GROWTH = { rows: 50_000_000, width: WIDTH, batchIds: 4096 * 26 };
const RACE = { fields: 26, fieldRows: 400_000, batchRows: 4096, batches: 150, warmUp: 20, width: WIDTH };

/** Row numbers. In each field the k-th most common comes in proportion to 1/k, as in make-rows.mjs; they lie scattered. */
function powerLawIds({ fields, fieldRows, batchRows, batches }) {
  const ids = new BigInt64Array(batches * batchRows * fields);
  for (let i = 0; i < ids.length; i++) {
    const rank = Math.floor(fieldRows ** (randomWord(1, i) / 2 ** 32));
    ids[i] = BigInt((i % fields) * fieldRows + ((rank * 1_000_003) % fieldRows));
  }
  return ids;
}

async function benchGrowth() {
  const { residentBytes, longestSeconds } = await run(process.execPath, "table-growth.js", GROWTH);
  const overhead = residentBytes / GROWTH.rows - 2 * 4 * WIDTH;
  const table = `${GROWTH.rows / 1e6}M rows of width ${WIDTH} with Adagrad`;
  return [
    {
      measure: `${table}: bytes a row over the payload`,
      value: overhead.toFixed(1),
      target: "32 or less",
      met: overhead <= 32,
    },
    {
      measure: `${table}: longest step while growing`,
      value: `${longestSeconds.toFixed(2)} s`,
      target: "under 1 s",
      met: longestSeconds < 1,
    },
  ];
}

async function benchRace({ torch, shared, folder }) {
  const python = await torch();
  const settings = { ...RACE, shared, path: join(folder, "table-ids.bin"), threads: usableCpus() };
  await writeFile(settings.path, powerLawIds(RACE));
  const runs = await alternate(
    [() => run(process.execPath, "table-race.js", settings), () => run(python, "torch_table.py", settings)],
    5,
  );
  await rm(settings.path);
  const [ours, theirs] = runs.map((results) => medianOf(results, "idsPerSecond"));
  const ratio = ours / theirs;
  const [rate, peerRate] = [ours, theirs].map((ids) => `${(ids / 1e6).toFixed(1)}M`);
  return {
    measure: `Look-up plus update in ${(RACE.fields * RACE.fieldRows) / 1e6}M rows, against PyTorch`,
    value: `${ratio.toFixed(2)}x (${rate} against ${peerRate} ids/s)`,
    target: "2x or more",
    met: ratio >= 2,
  };
}

export async function* measure(context) {
  yield* await benchGrowth();
  yield await benchRace(context);
}
