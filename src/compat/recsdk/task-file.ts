// RecSDK's task files: the demo kind, which has a mode, and the DLRM kind, which lists sizes and rates.

import { z } from "zod";
import { InputError } from "../../base/errors.js";
import { defined } from "../../base/objects.js";
import { amount, layers, name, whole, width } from "../../base/setting-types.js";
import { validate } from "../../base/validate.js";
import { findKey, parseToml, readConfigText } from "../../config/read.js";
import type { Config } from "../../config/schema.js";
import { ADAM, type Preset, presetNamed } from "./presets.js";

const MODES = ["train_and_evaluate", "load_and_train", "predict"] as const;

const table = <Shape extends z.ZodRawShape>(shape: Shape) => z.strictObject(shape).partial();
const rows = whole(0, Number.MAX_SAFE_INTEGER);
const stepsOrAll = whole(-1).refine((steps) => steps !== 0, "expected a number of steps, or -1 for all the data");

const launchKeys = table({
  log_level: name,
  use_ranktable: z.boolean(),
  "cm-node-info": table({
    cm_chief_ip: name,
    cm_chief_port: whole(0),
    cm_chief_device: whole(0),
    cm_worker_ip: name,
    cm_worker_size: whole(1),
  }),
});

const commonKeys = {
  saved_path: name,
  train_steps: stepsOrAll,
  train_interval: whole(0),
  eval_steps: stepsOrAll,
  deterministic: z.boolean(),
  distribution: table({ interface: name, local_rank_size: whole(1), num_server: whole(1) }),
};

const demoKeys = table({ ...commonKeys, mode: z.enum(MODES), batch_number: whole(1) });

const dlrmOnlyKeys = {
  train_epoch: whole(1),
  test_epoch: whole(1, 1000),
  batch_size: whole(1, 2 ** 20),
  dev_vocab_size: whole(1),
  emb_dim: width,
  prefetch_num: whole(0),
  line_per_sample: whole(1, 2 ** 20),
  loss_scale: amount.positive(),
  weight_decay: amount,
  base_lr_dense: amount,
  base_lr_sparse: amount,
  warmup_steps: rows,
  decay_start_step: rows,
  decay_steps: rows,
  bottom_stack_dnn1_shape: layers.element,
  bottom_stack_dnn2_shape: layers.element,
  bottom_stack_dnn3_shape: layers.element,
  top_stack_dnn1_shape: layers.element,
  top_stack_dnn2_shape: layers.element,
  top_stack_dnn3_shape: layers.element,
  top_stack_dnn4_shape: layers.element,
  top_stack_dnn5_shape: z.int().refine((units) => units === 1, "expected 1, as the last layer gives the logit"),
  l1_regularizer: amount,
};

const dlrmKeys = table({ ...commonKeys, ...dlrmOnlyKeys });

export type TaskMode = (typeof MODES)[number];

export interface TaskFile {
  mode: TaskMode;
  savedPath: string;
  preset: Preset;
  /** Keys that override the preset. Those of `evaluation` are kept apart, since they apply only if there is test data. */
  config: Config;
  evaluation: Pick<NonNullable<Config["train"]>, "eval_every" | "eval_steps">;
  /** Only the demo kind has it: batches to generate for each rank. */
  batches?: number;
  testEpochs: number;
  embeddingsInMemory?: number;
  /** The ranks that the file expects, and the keys that say so. */
  launches: { ranks: number; keys: string }[];
  /** The file's keys that recloom has no use for. */
  withoutEffect: string[];
}

type KindSpecific = Pick<TaskFile, "preset"> & Partial<TaskFile>;

const DEMO: Preset = {
  model: { type: "dcnv2", cross_layers: 0, hidden: [1024, 512, 256, 128] },
  batch: 4096,
  epochs: 1,
  ...ADAM,
};

function demoTask({ mode, batch_number = 200, train_steps = -1 }: z.infer<typeof demoKeys>): KindSpecific {
  const config = { train: { steps: train_steps > 0 ? train_steps : batch_number } };
  return { mode, preset: DEMO, config, batches: batch_number };
}

function dlrmTask(keys: z.infer<typeof dlrmKeys>, ranks: number): KindSpecific {
  const dlrm = presetNamed("dlrm");
  const overriding = (defaults: number[] | undefined, ...values: (number | undefined)[]): number[] =>
    (defaults ?? []).map((value, at) => values[at] ?? value);
  const { emb_dim: dim = dlrm.model.embedding_dim, dev_vocab_size: embeddingsInMemory, train_steps: steps = -1 } = keys;
  const bottom = [keys.bottom_stack_dnn1_shape, keys.bottom_stack_dnn2_shape, keys.bottom_stack_dnn3_shape ?? dim];
  const top = [
    keys.top_stack_dnn1_shape,
    keys.top_stack_dnn2_shape,
    keys.top_stack_dnn3_shape,
    keys.top_stack_dnn4_shape,
  ];
  // Values that are per rank or in rows go into the preset, which scales it by the final batch.
  const preset: Preset = {
    ...dlrm,
    model: {
      type: "dlrm",
      embedding_dim: dim,
      bottom: overriding(dlrm.model.bottom, ...bottom),
      hidden: overriding(dlrm.model.hidden, ...top),
    },
    batch: keys.batch_size ?? dlrm.batch,
    dense: { ...dlrm.dense, ...defined({ lr: keys.base_lr_dense }) },
    sparse: { ...dlrm.sparse, ...defined({ lr: keys.base_lr_sparse }) },
    scheduleRows: overriding(dlrm.scheduleRows, keys.warmup_steps, keys.decay_start_step, keys.decay_steps),
  };
  const config: Config = {
    data: { line_per_sample: keys.line_per_sample },
    train: { epochs: keys.train_epoch, steps: steps > 0 ? steps : undefined, loss_scale: keys.loss_scale },
    optimizer: { sparse: { weight_decay: keys.weight_decay } },
    ...(embeddingsInMemory && { embedding: { max_rows: Math.min(2 ** 31 - 1, embeddingsInMemory * ranks) } }),
  };
  return {
    savedPath: keys.saved_path ?? "saved_dlrm",
    preset,
    config,
    testEpochs: keys.test_epoch ?? 1,
    embeddingsInMemory,
  };
}

/** A copy of nested tables that notes in `unread` the keys whose values nothing has looked at. */
function trackingReads<T extends object>(values: T, path: string, unread: Set<string>): T {
  const entries = Object.entries(values).map(([key, value]: [string, unknown]) => {
    if (typeof value === "object") return [key, trackingReads(value as object, `${path}${key}.`, unread)];
    unread.add(path + key);
    return [key, value];
  });
  return new Proxy(Object.fromEntries(entries), {
    get(target, key) {
      unread.delete(path + String(key));
      return target[key];
    },
  });
}

export async function readTaskFile(path: string, ranks: number): Promise<TaskFile> {
  const text = await readConfigText(path);
  const parsed = parseToml(text, path);
  const listed = Object.keys(parsed.model ?? {});
  const isDemo = listed.includes("mode") || !listed.some((key) => Object.hasOwn(dlrmOnlyKeys, key));
  const locate = (key: readonly PropertyKey[]): string => path + findKey(text, key);
  if (["data", "features", "train", "optimizer"].some((section) => section in parsed))
    throw new InputError(`${path} is a config and not a task file; use it with train`);
  const schema = table({ mxrec: launchKeys, model: isDemo ? demoKeys : dlrmKeys });
  const unread = new Set<string>();
  const { mxrec = {}, model = {} } = trackingReads(validate(schema, parsed, locate), "", unread);
  if (isDemo && !listed.includes("mode"))
    throw new InputError(`${locate(["model"])}: model.mode is missing; set it to one of ${MODES.join(", ")}`);
  const own = isDemo ? demoTask(model) : dlrmTask(model, ranks);
  const { local_rank_size: local, num_server: servers } = model.distribution ?? {};
  const workers = mxrec.use_ranktable ? undefined : mxrec["cm-node-info"]?.cm_worker_size;
  const launches = [
    { ranks: (local ?? servers) && (local ?? 1) * (servers ?? 1), keys: "local_rank_size times num_server" },
    { ranks: workers, keys: "cm_worker_size" },
  ];
  const { train_interval: eval_every, eval_steps = -1, saved_path: savedPath = "saved_model", deterministic } = model;
  // Its one value is checked above.
  unread.delete("model.top_stack_dnn5_shape");
  // Every run is deterministic, and MPI finds the ranks.
  if (deterministic === false) unread.add("model.deterministic");
  if (mxrec.use_ranktable) unread.add("mxrec.use_ranktable");
  return {
    mode: "train_and_evaluate",
    savedPath,
    config: {},
    testEpochs: 1,
    ...own,
    evaluation: { eval_every, eval_steps: eval_steps > 0 ? eval_steps : undefined },
    launches: launches.flatMap(({ ranks: expected, keys }) => (expected ? [{ ranks: expected, keys }] : [])),
    withoutEffect: [...unread].sort(),
  };
}
