// The dcnv2-multihot preset on MLPerf's bag sizes, with tables capped to fit in memory.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { applyPreset } from "../../dist/index.js";
import { recloom } from "../racing.js";
import { profileOnce } from "../shares.js";
import { execute, generatedRows, thousands } from "../support.js";

const ROWS = 65_536;
const MAX_TABLE_ROWS = 200_000;
const BAG_SIZES = [3, 2, 1, 2, 6, 1, 1, 1, 1, 7, 3, 8, 1, 6, 9, 5, 1, 1, 1, 12, 100, 27, 10, 3, 1, 1];
const TABLE_ROWS = [
  4e7, 39_060, 17_295, 7424, 20_265, 3, 7122, 1543, 63, 4e7, 3_067_956, 405_282, 10, 2209, 11_938, 155, 4, 976, 14, 4e7,
  4e7, 4e7, 590_152, 12_973, 108, 36,
];

export async function* measure(context) {
  const work = join(context.folder, "multihot-training");
  const [days, bags] = ["days", "bags"].map((name) => join(work, name));
  const command = (...args) => execute(process.execPath, recloom(...args, "--overwrite").slice(1));
  await command("criteo-npy", await generatedRows(context, ROWS), "--out", days);
  await command(
    ...["multihot", "--in-memory-binary-criteo-path", days, "--output-path", bags, "--copy-labels-and-dense"],
    ...["--num-embeddings-per-feature", TABLE_ROWS.map((rows) => Math.min(rows, MAX_TABLE_ROWS)).join()],
    ...["--multi-hot-sizes", BAG_SIZES.join()],
  );
  const config = await applyPreset("dcnv2-multihot", { config: { data: { train: bags } }, env: {} });
  const { samples_per_second, table_rows, shares } = await profileOnce(context, { data: bags, config });
  const measure = `dcnv2-multihot, with tables capped at ${thousands(MAX_TABLE_ROWS)} rows`;
  yield { measure, value: `${thousands(samples_per_second)} rows/s, in ${thousands(table_rows)} table rows` };
  yield { measure: "dcnv2-multihot, where the time goes", value: shares };
  rmSync(work, { recursive: true });
}
