// The dcnv2-multihot preset on MLPerf's bag sizes, with tables capped to fit in memory.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { applyPreset, criteoNpy, multihot } from "../../dist/index.js";
import { stageShares, thousands } from "../support/figures.js";
import { criteoRows, MLPERF_BAG_SIZES, MLPERF_TABLE_SIZES } from "../support/rows.js";
import { trainOnce } from "../support/runs.js";

const ROWS = 65_536;
const MAX_TABLE_SIZE = 200_000;

export async function* measure(context) {
  const work = join(context.folder, "multihot-training");
  const [days, bags] = ["days", "bags"].map((name) => join(work, name));
  await criteoNpy(await criteoRows(context, ROWS), days, { overwrite: true });
  await multihot(days, bags, {
    numEmbeddingsPerFeature: MLPERF_TABLE_SIZES.map((size) => Math.min(size, MAX_TABLE_SIZE)),
    multiHotSizes: MLPERF_BAG_SIZES,
    copyLabelsAndDense: true,
    overwrite: true,
  });
  const config = await applyPreset("dcnv2-multihot", { config: { data: { train: bags } }, env: {} });
  const result = await trainOnce(context, undefined, bags, config);
  yield [
    `dcnv2-multihot, with tables capped at ${thousands(MAX_TABLE_SIZE)} embeddings`,
    `${thousands(result.samples_per_second)} rows/s, with ${thousands(result.table_rows)} embeddings`,
  ];
  yield ["dcnv2-multihot, where the time goes", stageShares(result)];
  rmSync(work, { recursive: true });
}
