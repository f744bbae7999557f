import { expect, test } from "vitest";
import { openCheckpoint } from "../../dist/checkpoint/open.js";
import { SMALL, workspace } from "./support.js";

test("batch normalisation of single rows gets a warning", async () => {
  const { fit } = await workspace(50);
  const said = async (batch_size) =>
    (await fit({ model: { type: "dcnv2", ...SMALL, batch_norm: true }, train: { batch_size, steps: 2 } })).said;
  expect(await said(1)).toContain("Warning: batch normalisation turns a batch of one row into zeros");
  expect(await said(2)).not.toContain("Warning: batch normalisation");
});

test("a last batch of one row hardly moves the variances that scoring goes by", async () => {
  const { fit } = await workspace(4 * 64 + 1);
  const variancesAfter = async (steps) => {
    const { out } = await fit({
      model: { type: "dcnv2", ...SMALL, batch_norm: true },
      train: { batch_size: 64, steps },
    });
    return (await (await openCheckpoint(out)).dense()).get("hidden.0.norm.running_var").data;
  };
  const [before, after] = [await variancesAfter(4), await variancesAfter(5)];
  // The row's own variance is 0, and a whole batch's share at this step is 10 / 14.
  expect(after[0] / before[0]).toBeCloseTo(1 - 10 / 14 / 32, 5);
});
