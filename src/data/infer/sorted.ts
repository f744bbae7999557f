// Tells whether a label's values come in sorted order, or grouped by class.

/** Sorted values cross their mean less than this share as often as shuffled ones do. */
const MAX_CROSSINGS = 0.1;

/** `values` are in the order of the rows. `rarerRows` lie on the rarer side of their mean. */
export function looksSorted(values: Float32Array): { rarerRows: number; isSorted: boolean } {
  const rows = values.length;
  let total = 0;
  for (let row = 0; row < rows; row++) total += values[row];
  const mean = total / rows;
  let [above, crossings] = [0, 0];
  for (let row = 0; row < rows; row++) {
    if (values[row] > mean) above++;
    if (row > 0 && values[row] > mean !== values[row - 1] > mean) crossings++;
  }
  const byChance = (2 * above * (rows - above)) / rows;
  return { rarerRows: Math.min(above, rows - above), isSorted: crossings < MAX_CROSSINGS * byChance };
}
