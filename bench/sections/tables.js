// Embedding tables alone: their size and pauses while growing, and their speed beside PyTorch.
import { rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { doctor } from "../../dist/index.js";
import { medianOf, millions, ratio } from "../support/figures.js";
import { seededRandom } from "../support/rows.js";
import { alternate, runScript } from "../support/runs.js";

const WIDTH = 16;
const FIELDS = 26;
const BATCH = 4096;
const GROWN_EMBEDDINGS = 50_000_000;
const EMBEDDINGS_PER_FIELD = 400_000;

/** In each field the k-th most common id comes in proportion to 1/k. The common ones lie scattered over the table. */
function powerLawIds({ fields, fieldRows, batchRows, batches }) {
  const random = seededRandom();
  return BigInt64Array.from({ length: batches * batchRows * fields }, (_, at) => {
    const rank = Math.floor(fieldRows ** random());
    return BigInt((at % fields) * fieldRows + ((rank * 1_000_003) % fieldRows));
  });
}

async function* growth({ scale }) {
  const rows = GROWN_EMBEDDINGS * scale;
  const { residentBytes, longestSeconds } = await runScript("once/table-growth.js", {
    rows,
    width: WIDTH,
    batchIds: BATCH * FIELDS,
  });
  const table = `${millions(rows)} embeddings of width ${WIDTH} with Adagrad`;
  yield [
    `${table}: bytes for each, beyond its weights and accumulators`,
    (residentBytes / rows - 2 * 4 * WIDTH).toFixed(1),
  ];
  yield [`${table}: the longest step while growing`, `${longestSeconds.toFixed(2)} s`];
}

async function* speed(context) {
  const python = await context.torch();
  const settings = {
    fields: FIELDS,
    fieldRows: EMBEDDINGS_PER_FIELD * context.scale,
    batchRows: BATCH,
    batches: 150,
    warmUp: 20,
    width: WIDTH,
    path: join(context.folder, "table-ids.bin"),
    threads: doctor().threads,
  };
  await writeFile(settings.path, powerLawIds(settings));
  const contenders = [
    () => runScript("once/table-speed.js", settings),
    () => runScript("peers/torch_table.py", settings, python),
  ];
  const runs = await alternate(context, contenders, 5);
  await rm(settings.path);
  yield [
    `Look-up plus update in ${millions(FIELDS * settings.fieldRows)} embeddings: ids a second, over PyTorch's`,
    ratio(...runs.map((results) => medianOf(results, "idsPerSecond")), millions),
  ];
}

export async function* measure(context) {
  yield* growth(context);
  yield* speed(context);
}
