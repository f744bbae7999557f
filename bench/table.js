// Measures embedding tables alone: their size and pauses while growing, and their speed beside PyTorch.
import { execFile } from "node:child_process";
import { mkdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { usableCpus } from "../dist/base/machine.js";
import { randomWord } from "../dist/kernels/hash.js";

const WIDTH = 16;
const GROWTH = { rows: 50_000_000, width: WIDTH, batchIds: 4096 * 26 };
const RACE = { fields: 26, fieldRows: 400_000, batchRows: 4096, batches: 150, warmUp: 20, width: WIDTH };
const RUNS = 3;
/** At this exponent 21% of a batch's ids are distinct; in Criteo, 22%. */
const EXPONENT = 1.3;

/** Runs a script of this folder, which takes JSON and prints JSON. */
async function run(program, script, settings) {
  const path = fileURLToPath(new URL(script, import.meta.url));
  const { stdout } = await promisify(execFile)(program, [path, JSON.stringify(settings)]);
  return JSON.parse(stdout);
}

/** Row numbers. In each field the k-th most common comes in proportion to 1/k^EXPONENT, and they lie scattered. */
function powerLawIds({ fields, fieldRows, batchRows, batches }) {
  const ids = new BigInt64Array(batches * batchRows * fields);
  for (let i = 0; i < ids.length; i++) {
    const rank = Math.floor(
      (1 - (randomWord(1, i) / 2 ** 32) * (1 - fieldRows ** (1 - EXPONENT))) ** (1 / (1 - EXPONENT)),
    );
    ids[i] = BigInt((i % fields) * fieldRows + ((rank * 1_000_003) % fieldRows));
  }
  return ids;
}

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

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

async function benchRace({ python, shared, folder }) {
  const settings = { ...RACE, shared, path: join(folder, "table-ids.bin"), threads: usableCpus() };
  const [ours, theirs] = [[], []];
  await mkdir(folder, { recursive: true });
  await writeFile(settings.path, powerLawIds(RACE));
  try {
    for (let turn = 0; turn < RUNS; turn++) {
      ours.push((await run(process.execPath, "table-race.js", settings)).idsPerSecond);
      theirs.push((await run(python, "torch_table.py", settings)).idsPerSecond);
    }
  } finally {
    await rm(settings.path);
  }
  const ratio = median(ours) / median(theirs);
  const [rate, peerRate] = [ours, theirs].map((rates) => `${(median(rates) / 1e6).toFixed(1)}M`);
  return {
    measure: `Look-up plus update in ${(RACE.fields * RACE.fieldRows) / 1e6}M rows, against PyTorch`,
    value: `${ratio.toFixed(2)}x (${rate} against ${peerRate} ids/s)`,
    target: "2x or more",
    met: ratio >= 2,
  };
}

/** `python` has torch, `shared` holds peers/torch_peer.py, and `folder` is for scratch files. It needs 8 GB of memory. */
export async function benchTables({ python, shared, folder }) {
  return [...(await benchGrowth()), await benchRace({ python, shared, folder })];
}
