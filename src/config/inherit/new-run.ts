// Where a new run's evaluations come from, if its config names no evaluation data.
import { toList } from "../../base/arrays.js";
import { testFolders } from "../../data/tables/find-files.js";
import { defaultHoldout } from "../by-size.js";
import { patienceOf } from "../resolve-train.js";
import type { Config } from "../schema.js";

/**
 * A folder with `train/` and `test/` brings its own evaluation data. Otherwise early stopping holds rows out.
 * `rows` estimates the size of the training data; a stream has no estimate.
 */
export async function defaultEvaluation({ data, train }: Config, rows: number | undefined): Promise<Config> {
  const folders = await testFolders(toList(data?.train));
  if (folders.length > 0) return { data: { eval: folders } };
  return patienceOf(train) > 0 && rows !== undefined ? { train: { holdout: defaultHoldout(rows) } } : {};
}
