import type { TableUse } from "../features/schema.js";

/** The pooling kernels' `lookups` for a group of tables: for the deep part of a row, and for its wide weights if any. */
export function lookupsOf(uses: readonly TableUse[], tables: readonly string[], wide: number): Int32Array[] {
  let end = 0;
  const columns = uses.map((use) => {
    end += use.dim;
    return end - use.dim;
  });
  return (wide ? [columns, uses.map((_, feature) => feature * wide)] : [columns]).map((column) =>
    Int32Array.from(
      tables.flatMap((table, number) =>
        uses.flatMap((use, feature) =>
          use.table === table ? [number, feature, Number(use.pooling === "mean"), column[feature]] : [],
        ),
      ),
    ),
  );
}
