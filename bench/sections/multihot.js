// MLPerf's materialisation against NumPy. Both draw the tables, look the ids up, and write the archive to the disk.
import { mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { alternate, execute, mebibytes, medianOf, run } from "../support.js";

const ROWS = 2_000_000;
const SIZES = [3, 2, 1, 2, 6, 1, 1, 1, 1, 7, 3, 8, 1, 6, 9, 5, 1, 1, 1, 12, 100, 27, 10, 3, 1, 1];
const TABLE_ROWS = [
  40000000, 39060, 17295, 7424, 20265, 3, 7122, 1543, 63, 40000000, 3067956, 405282, 10, 2209, 11938, 155, 4, 976, 14,
  40000000, 40000000, 40000000, 590152, 12973, 108, 36,
].map((rows) => Math.min(rows, 1_000_000));

export async function* measure(context) {
  const [python, input] = [await context.tensorflow(), join(context.folder, "multihot")];
  const [ourFolder, theirPath] = [join(input, "ours"), join(input, "numpy.npz")];
  mkdirSync(input, { recursive: true });
  try {
    await run(python, "numpy_multihot.py", { input, rows: TABLE_ROWS, make: ROWS });
    for (const distribution of ["uniform", "pareto"]) {
      const afresh = (program, script, output) => () => {
        rmSync(output, { recursive: true, force: true });
        return run(program, script, { input, output, rows: TABLE_ROWS, sizes: SIZES, distribution });
      };
      const [ours, theirs] = await alternate([
        afresh(process.execPath, "multihot-once.js", ourFolder),
        afresh(python, "numpy_multihot.py", theirPath),
      ]);
      await execute("cmp", [ours[0].path, theirPath]);
      const [ratio, cpuRatio] = ["seconds", "cpu_seconds"].map((key) => medianOf(theirs, key) / medianOf(ours, key));
      const cost = `${medianOf(ours, "seconds").toFixed(1)} s and ${mebibytes(medianOf(ours, "peak_bytes"))}`;
      yield {
        measure: `multihot, ${distribution}, 2M rows with tables capped at 1M: speed against NumPy, for the same bytes`,
        value: `${ratio.toFixed(1)}x (${cpuRatio.toFixed(1)}x by CPU time), in ${cost}`,
        target: "1x",
        met: ratio >= 1,
      };
    }
  } finally {
    rmSync(input, { recursive: true, force: true });
  }
}
