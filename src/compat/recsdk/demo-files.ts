// The demo task's generated files, which are removed when the task ends.
import { randomBytes } from "node:crypto";
import { mkdir, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { errorCode, explainFileError, InputError } from "../../base/errors.js";
import type { CallOptions } from "../../base/progress.js";
import { count } from "../../base/words.js";
import type { Communicator } from "../../cluster/communicator.js";
import { onFirstRank } from "../../cluster/values.js";
import { writeOutput } from "../../storage/output-file.js";
import { demoRows } from "./demo-rows.js";

const MAX_ROWS = 2 ** 26;

type Part = "train" | "test";

/** Calls `use` with the files in place. They have the same paths on every machine, where one rank writes them. */
export async function withDemoFiles<T>(
  cluster: Communicator,
  rows: [Part, number][],
  { log = () => {}, signal }: CallOptions,
  use: (pathOf: (part: Part) => string) => Promise<T>,
): Promise<T> {
  for (const [part, amount] of rows) {
    if (amount > MAX_ROWS)
      throw new InputError(
        `the task would generate ${count(amount, "row")}, over the limit of ${count(MAX_ROWS, "row")}; lower model.${part === "train" ? "batch_number" : "eval_steps"}`,
      );
  }
  const folder = await onFirstRank(cluster, () => join(tmpdir(), `recloom-task-${randomBytes(8).toString("hex")}`));
  const pathOf = (part: Part): string => join(folder, `synthetic-${part}.csv`);
  const isWriter = await mkdir(folder, { mode: 0o700 }).then(
    () => true,
    (error: unknown) =>
      errorCode(error) === "EEXIST" ? false : Promise.reject(explainFileError(error, "write", folder)),
  );
  try {
    for (const [part, amount] of rows) {
      log(`Making ${count(amount, "synthetic row")} to ${part} on; no real data is used.`, "progress");
      if (isWriter) await writeOutput(pathOf(part), demoRows(part, amount, signal), { replace: false, log });
    }
    await cluster.barrier().done();
    const result = await use(pathOf);
    await cluster.barrier().done();
    return result;
  } finally {
    if (isWriter) await rm(folder, { recursive: true, force: true });
  }
}
