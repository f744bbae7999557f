import { expect, test } from "vitest";
import { evaluate, exportModel } from "../../dist/index.js";
import { clicks, plainConfig } from "../checkpoint/clicks.js";
import { fit, refusal, scores, workspace } from "../checkpoint/support.js";

test("a run and its export both inherit data.bad_rows, and a call overrides it", async () => {
  const { data, out, file } = workspace(100);
  const withBadRow = file("bad.csv", `${clicks(3)}too,short\n`);
  await fit(plainConfig(data, { data: { bad_rows: "skip" } }), out);
  const { path } = await exportModel({ modelDir: out, exportDir: file("models") });
  for (const model of [out, path]) {
    expect(await evaluate(model, withBadRow, { threads: 1 })).toMatchObject({ rows: 3, skipped_rows: 1 });
    expect((await scores(model, withBadRow)).map(Number.isNaN)).toEqual([false, false, false, true]);
    await expect(scores(model, withBadRow, { config: { data: { bad_rows: "error" } } })).rejects.toMatchObject(
      refusal(/bad.csv, line 5/),
    );
  }
});
