// MLPerf's materialisation against NumPy. Both draw the tables, look the ids up, and write the archive to the disk.
import { mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { inSeconds, mebibytes, medianOf, ratio } from "../support/figures.js";
import { MLPERF_BAG_SIZES, MLPERF_TABLE_SIZES } from "../support/rows.js";
import { alternate, execute, runScript } from "../support/runs.js";

const ROWS = 2_000_000;
const MAX_TABLE_SIZE = 1_000_000;

export async function* measure(context) {
  const [python, input] = [await context.tensorflow(), join(context.folder, "multihot")];
  const [ourFolder, theirPath] = [join(input, "ours"), join(input, "numpy.npz")];
  const rows = MLPERF_TABLE_SIZES.map((size) => Math.min(size, MAX_TABLE_SIZE * context.scale));
  mkdirSync(input, { recursive: true });
  try {
    await runScript("peers/numpy_multihot.py", { input, rows, make: ROWS * context.scale }, python);
    for (const distribution of ["uniform", "pareto"]) {
      const afresh = (program, script, output) => () => {
        rmSync(output, { recursive: true, force: true });
        return runScript(script, { input, output, rows, sizes: MLPERF_BAG_SIZES, distribution }, program);
      };
      const [ours, theirs] = await alternate(context, [
        afresh(process.execPath, "once/multihot.js", ourFolder),
        afresh(python, "peers/numpy_multihot.py", theirPath),
      ]);
      await execute("cmp", [ours[0].path, theirPath]);
      const compared = (key) => ratio(medianOf(theirs, key), medianOf(ours, key), inSeconds);
      yield [
        `multihot, ${distribution}: NumPy's time over ours, for the same bytes`,
        `${compared("seconds")}; by CPU time ${compared("cpu_seconds")}; in ${mebibytes(medianOf(ours, "peak_bytes"))}`,
      ];
    }
  } finally {
    rmSync(input, { recursive: true, force: true });
  }
}
