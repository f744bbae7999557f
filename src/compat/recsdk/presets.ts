// RecSDK's example models, as configs.
import { InputError } from "../../base/errors.js";
import { quote, suggest } from "../../base/words.js";
import type { Config } from "../../config/schema.js";
import type { OptimizerConfig } from "../../optim/settings.js";

/** The global batch that the long schedule and the SGD rates were tuned for. */
export const TUNED_BATCH = 55_296;
export const TUNED_RATES = { dense: 28.443, sparse: 33.71193 };
/** RecSDK gives these in steps of the tuned batch. */
const LONG_SCHEDULE = [2750, 49_315, 27_772].map((steps) => steps * TUNED_BATCH);

export interface Preset {
  model: NonNullable<Config["model"]>;
  /** The batch size of each rank. */
  batch: number;
  epochs: number;
  dense: OptimizerConfig;
  sparse: OptimizerConfig;
  /** Warm-up, the start of the decay, and its length, in rows. */
  scheduleRows?: number[];
}

const DLRM: Preset = {
  model: { type: "dlrm", embedding_dim: 128, bottom: [512, 256, 128], hidden: [1024, 1024, 512, 256] },
  batch: 8192,
  epochs: 3,
  dense: { name: "sgd", lr: TUNED_RATES.dense },
  sparse: { name: "sgd", lr: TUNED_RATES.sparse, max_lr: 10 },
  scheduleRows: LONG_SCHEDULE,
};
const DCNV2: Preset["model"] = { ...DLRM.model, type: "dcnv2", cross_layers: 3, cross_rank: 512 };
const ADAGRAD: OptimizerConfig = { name: "adagrad", lr: 0.004 };
export const ADAM: Pick<Preset, "dense" | "sparse"> = {
  dense: { name: "adam", lr: 0.001 },
  sparse: { name: "lazy_adam", lr: 0.001 },
};

const PRESETS = {
  dlrm: DLRM,
  dcnv2: { ...DLRM, model: DCNV2 },
  "dcnv2-multihot": { model: DCNV2, batch: 8192, epochs: 1, dense: ADAGRAD, sparse: ADAGRAD },
  widedeep: {
    model: { type: "widedeep", embedding_dim: 8, hidden: [256, 128, 64] },
    batch: 4096,
    epochs: 1,
    ...ADAM,
    scheduleRows: LONG_SCHEDULE,
  },
  mmoe: { model: { type: "mmoe", experts: 8, expert_hidden: [16], hidden: [8] }, batch: 256, epochs: 1, ...ADAM },
} satisfies Record<string, Preset>;

export type PresetName = keyof typeof PRESETS;

export function presetNamed(name: string): Preset {
  if (Object.hasOwn(PRESETS, name)) return PRESETS[name as PresetName];
  throw new InputError(`there is no preset ${quote(name)}; ${suggest(name, Object.keys(PRESETS))}`);
}

export function stepsOfRows(rows: number, globalBatch: number): number {
  return Math.min(2 ** 31 - 1, Math.floor(rows / globalBatch));
}

/** A preset's rates suit only its own optimizer. */
function unlessReplaced(own: OptimizerConfig, user: OptimizerConfig | undefined): OptimizerConfig {
  const [ownRule, userRule] = [own.name, user?.name ?? own.name].map((name) => name?.replace("lazy_", ""));
  return ownRule === userRule ? own : {};
}

/** The preset as a config. Its schedule, last bottom layer and rates adapt to what the `user` config changes. */
export function presetConfig(preset: Preset, user: Config, ranks: number): Config {
  const { model, scheduleRows } = preset;
  const batch_size = user.train?.batch_size ?? preset.batch * ranks;
  const dim = user.model?.embedding_dim;
  const [warmup_steps, decay_start_step, decay_steps] =
    scheduleRows?.map((rows) => stepsOfRows(rows, batch_size)) ?? [];
  return {
    // RecSDK's models start at even odds.
    model: { ...model, ...(model.bottom && dim && { bottom: model.bottom.with(-1, dim) }), base_rates: [] },
    train: { batch_size, ...(user.train?.steps === undefined && { epochs: preset.epochs }) },
    optimizer: {
      dense: unlessReplaced(preset.dense, user.optimizer?.dense),
      sparse: unlessReplaced(preset.sparse, user.optimizer?.sparse),
    },
    ...(scheduleRows && { schedule: { warmup_steps, decay_start_step, decay_steps } }),
  };
}
