// Fills in what the user left unsaid.
import { InputError } from "../base/errors.js";
import type { Log } from "../base/words.js";
import type { Config, ModelSettings, OptimizerConfig, OptimizerSettings, Schedule } from "./schema.js";

export const DEFAULT_SEED = 128;
export const DEFAULT_MAX_TO_KEEP = 5;

/** Leaves out keys set to undefined, which would hide a default when spread. */
export function stated<T extends object>(values: T | undefined): Partial<T> {
  return Object.fromEntries(Object.entries(values ?? {}).filter(([, value]) => value !== undefined)) as Partial<T>;
}

/** Only the keys that apply, with a warning for each stated one that does not. */
function applicable<T extends object>(
  settings: T,
  keys: readonly string[],
  given: object,
  owner: string,
  log: Log,
): Partial<T> {
  const [section, name] = owner.split(" ");
  for (const key of Object.keys(stated(given))) {
    if (!keys.includes(key)) log(`Warning: ${section}.${key} has no effect on ${name}.`);
  }
  return Object.fromEntries(Object.entries(settings).filter(([key]) => keys.includes(key))) as Partial<T>;
}

const MODEL_KEYS: Record<string, string[]> = {
  dlrm: ["bottom"],
  dcnv2: ["bottom", "cross_layers", "cross_rank"],
  widedeep: [],
};

export function resolveModel(given: Config["model"] = {}): ModelSettings {
  const type = given.type ?? "dcnv2";
  const dim = given.embedding_dim ?? (type === "widedeep" ? 8 : 16);
  return {
    type,
    embedding_dim: dim,
    bottom: [64, dim],
    hidden: [256, 128],
    cross_layers: 2,
    cross_rank: 32,
    ...stated(given),
  } as ModelSettings;
}

const ADAM = { lr: 0.001, keys: ["beta1", "beta2", "eps"] };
const OPTIMIZER_DEFAULTS: Record<OptimizerSettings["name"], { lr: number; keys: string[] }> = {
  sgd: { lr: 0.1, keys: [] },
  momentum: { lr: 0.01, keys: ["momentum", "nesterov"] },
  adagrad: { lr: 0.05, keys: ["eps", "initial_accumulator"] },
  adam: ADAM,
  lazy_adam: ADAM,
  ftrl: { lr: 0.05, keys: ["initial_accumulator", "l1", "l2"] },
};

export function resolveOptimizer(given: OptimizerConfig | undefined, role: "dense" | "sparse"): OptimizerSettings {
  const name = given?.name ?? (role === "dense" ? "adam" : "adagrad");
  return {
    name,
    lr: OPTIMIZER_DEFAULTS[name].lr,
    max_lr: 1e30,
    weight_decay: 0,
    momentum: 0.9,
    nesterov: false,
    beta1: 0.9,
    beta2: 0.999,
    eps: 1e-8,
    initial_accumulator: name === "ftrl" ? 0.1 : 0,
    l1: 0,
    l2: 0,
    ...stated(given),
  };
}

export type Optimizers = Record<"dense" | "sparse" | "wide", OptimizerSettings>;

export function resolveOptimizers({ dense, sparse, wide }: Config["optimizer"] = {}): Optimizers {
  return {
    dense: resolveOptimizer(dense, "dense"),
    sparse: resolveOptimizer(sparse, "sparse"),
    wide: resolveOptimizer(wide?.name ? wide : { ...sparse, ...stated(wide) }, "sparse"),
  };
}

export function resolveSchedule(given: Config["schedule"] = {}): Schedule {
  const { warmup_steps = 0, decay_steps = 0, decay_start_step = warmup_steps } = given;
  if (given.decay_start_step !== undefined && given.decay_steps === undefined) {
    throw new InputError(
      "schedule.decay_start_step is set, but not how long the decay lasts; set schedule.decay_steps",
    );
  }
  return { ...stated(given), warmup_steps, decay_start_step, decay_steps };
}

/** The largest batch that leaves a pass some hundreds of steps. */
function chooseBatchSize(rows: number | undefined): number {
  return rows === undefined ? 256 : Math.min(4096, Math.max(32, 2 ** Math.floor(Math.log2(rows / 400))));
}

/** 131,072 rows, or as many as fit in about 128 MiB. */
function chooseShuffleRows(recordBytes: number): number {
  return Math.min(2 ** 17, 2 ** Math.floor(Math.log2(2 ** 27 / recordBytes)));
}

/** Such a run needs its rows in the order of time. */
export function evictsByDataTime({ embedding }: Config): boolean {
  const tables = [
    embedding,
    ...Object.values(embedding?.tables ?? {}).map((table) => ({ ...embedding, ...stated(table) })),
  ];
  return tables.some((table) => table?.eviction_threshold !== undefined && table.eviction_clock !== "wall");
}

export interface DataShape {
  /** An estimate; a stream has none. */
  rows: number | undefined;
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
  const modelKeys = ["type", "embedding_dim", "hidden", ...MODEL_KEYS[model.type]];
  const optimizers = resolveOptimizers(given.optimizer);
  const describe = (role: keyof Optimizers): OptimizerConfig => {
    const { name } = optimizers[role];
    const keys = ["name", "lr", "weight_decay", ...OPTIMIZER_DEFAULTS[name].keys];
    return applicable(optimizers[role], keys, given.optimizer?.[role] ?? {}, `optimizer.${role} ${name}`, log);
  };
  const hasWide = given.optimizer?.wide !== undefined;
  if (hasWide && model.type !== "widedeep") log(`Warning: optimizer.wide has no effect on ${model.type}.`);
  return {
    data: {
      shuffle_rows: shape.rows === undefined || evictsByDataTime(given) ? 0 : chooseShuffleRows(shape.recordBytes),
      bad_rows: "error",
      ...stated(given.data),
    },
    features: given.features,
    model: applicable(model, modelKeys, given.model ?? {}, `model ${model.type}`, log),
    train: {
      batch_size: chooseBatchSize(shape.rows),
      ...(given.train?.steps === undefined && { epochs: 1 }),
      seed: DEFAULT_SEED,
      eval_every: 0,
      drop_remainder: false,
      ...stated(given.train),
    },
    optimizer: { dense: describe("dense"), sparse: describe("sparse"), ...(hasWide && { wide: describe("wide") }) },
    schedule: resolveSchedule(given.schedule),
    embedding: given.embedding,
    checkpoint: {
      every_secs: 600,
      ...(shape.rows === undefined && { delta_every_secs: 60 }),
      max_to_keep: DEFAULT_MAX_TO_KEEP,
      ...stated(given.checkpoint),
    },
  };
}
