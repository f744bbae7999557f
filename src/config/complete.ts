// A run's whole config: what the user stated, and every default written out.
import { defined } from "../base/objects.js";
import { DEFAULT_SEED } from "../base/setting-types.js";
import type { Log } from "../base/words.js";
import { checkpointSchema, STREAM_DELTA_SECONDS } from "../checkpoint/settings.js";
import { evictsByDataTime } from "../embedding/settings.js";
import type { Schedule } from "../optim/schedule.js";
import { resolveSchedule } from "../optim/schedule.js";
import type { OptimizerConfig } from "../optim/settings.js";
import { OPTIMIZER_KEYS, type Optimizers, resolveOptimizers } from "../optim/settings.js";
import { MODEL_TRAITS, resolveModel } from "./models.js";
import type { Config } from "./schema.js";

/** Only the keys that apply, with a warning for each stated one that does not. */
function applicable<T extends object>(
  settings: T,
  keys: readonly string[],
  given: object,
  owner: string,
  log: Log,
): Partial<T> {
  const [section, name] = owner.split(" ");
  for (const key of Object.keys(defined(given))) {
    if (!keys.includes(key)) log(`Warning: ${section}.${key} has no effect on ${name}.`);
  }
  return Object.fromEntries(Object.entries(settings).filter(([key]) => keys.includes(key))) as Partial<T>;
}

/** The largest batch that leaves a pass some hundreds of steps. */
export function chooseBatchSize(rows: number | undefined): number {
  return rows === undefined ? 256 : Math.min(4096, Math.max(32, 2 ** Math.floor(Math.log2(rows / 400))));
}

/** The rows that fit in 1 GiB. */
export function largestWindow(recordBytes: number): number {
  return Math.min(2 ** 26, 2 ** Math.floor(Math.log2(2 ** 30 / recordBytes)));
}

/**
 * 131,072 rows, or as many as fit in about 128 MiB. Few blocks, such as one gzip file, cannot be mixed by their order,
 * so a window then takes in all rows if they fit in 1 GiB.
 */
function chooseShuffleRows(rows: number, { recordBytes, blocks }: DataShape): number {
  const usual = Math.min(2 ** 17, 2 ** Math.floor(Math.log2(2 ** 27 / recordBytes)));
  // The rows are an estimate.
  const whole = 2 ** Math.ceil(Math.log2(1.25 * rows));
  return rows / blocks > usual / 16 && whole <= largestWindow(recordBytes) ? Math.max(usual, whole) : usual;
}

const MAX_EPOCHS = 20;

/** The evaluations without a better one that end a run; 0 if none do. */
export function patienceOf({ early_stopping = 0 }: NonNullable<Config["train"]>): number {
  return early_stopping === true ? 3 : Number(early_stopping);
}

/** A tenth of few rows, and fewer of many: 5,000 rows judge a model fairly, and 100,000 precisely. */
export function usualHoldout(rows: number): number {
  return Number(Math.min(0.1, Math.max(5000, Math.min(rows / 50, 100_000)) / rows).toPrecision(2));
}

function resolveTrain(given: Config["train"] = {}, rows: number | undefined): ResolvedConfig["train"] {
  const { batch_size = chooseBatchSize(rows) } = given;
  const stopsEarly = patienceOf(given) > 0;
  const fourAnEpoch = rows === undefined ? 1000 : Math.ceil(rows / batch_size / 4);
  return {
    batch_size,
    ...(given.steps === undefined && { epochs: stopsEarly && rows !== undefined ? MAX_EPOCHS : 1 }),
    seed: DEFAULT_SEED,
    drop_remainder: false,
    ...defined(given),
    eval_every: given.eval_every || (stopsEarly ? fourAnEpoch : 0),
  };
}

export interface DataShape {
  /** An estimate; a stream has none. */
  rows: number | undefined;
  blocks: number;
  recordBytes: number;
}

type Section<Key extends keyof Config, Known extends keyof NonNullable<Config[Key]>> = NonNullable<Config[Key]> &
  Required<Pick<NonNullable<Config[Key]>, Known>>;

export interface ResolvedConfig extends Config {
  data: Section<"data", "shuffle_rows" | "bad_rows">;
  train: Section<"train", "batch_size" | "seed" | "eval_every" | "drop_remainder">;
  schedule: Schedule;
}

/** The config with every default written out: given the same data, it trains the same model. */
export function resolveConfig(given: Config, shape: DataShape, log: Log): ResolvedConfig {
  const model = resolveModel(given.model);
  const modelKeys = ["type", ...MODEL_TRAITS[model.type].keys];
  const optimizers = resolveOptimizers(given.optimizer);
  const describe = (role: keyof Optimizers): OptimizerConfig => {
    const { name } = optimizers[role];
    const keys = [
      "name",
      "lr",
      "weight_decay",
      ...(given.optimizer?.[role]?.max_lr === undefined ? [] : ["max_lr"]),
      ...OPTIMIZER_KEYS[name],
    ];
    return applicable(optimizers[role], keys, given.optimizer?.[role] ?? {}, `optimizer.${role} ${name}`, log);
  };
  const hasWide = given.optimizer?.wide !== undefined;
  if (hasWide && !model.wide && model.type !== "custom")
    log(`Warning: optimizer.wide has no effect on ${model.type} without model.wide.`);
  return {
    data: {
      shuffle_rows:
        shape.rows === undefined || evictsByDataTime(given.embedding) ? 0 : chooseShuffleRows(shape.rows, shape),
      bad_rows: "error",
      ...defined(given.data),
    },
    features: given.features,
    model: applicable(model, modelKeys, given.model ?? {}, `model ${model.type}`, log),
    train: resolveTrain(given.train, shape.rows),
    optimizer: { dense: describe("dense"), sparse: describe("sparse"), ...(hasWide && { wide: describe("wide") }) },
    schedule: resolveSchedule(given.schedule),
    embedding: given.embedding,
    export: given.export,
    checkpoint: {
      every_secs: 600,
      ...(shape.rows === undefined && { delta_every_secs: STREAM_DELTA_SECONDS }),
      max_to_keep: checkpointSchema.parse({}).max_to_keep,
      ...defined(given.checkpoint),
    },
  };
}
