// RecSDK's environment variables, and the keys that each one sets.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { escapePath, globSync } from "tinyglobby";
import { InputError } from "../../base/errors.js";
import type { Launch } from "../../base/launcher.js";
import { quote, suggest } from "../../base/words.js";
import type { Config } from "../../config/schema.js";
import { OPTIMIZERS } from "../../optim/settings.js";
import { stepsOfRows } from "./presets.js";

/** By dotted key. `undefined` takes away what the config file says. */
export type Settings = Record<string, string | number | boolean | undefined>;

export interface Situation {
  launch: Launch;
  /** The config so far, flags included. */
  config: Config;
  flags: Config;
  /** A task file's rows in memory, a rank. */
  memoryRows: number | undefined;
  rowBytes: number;
  firstIdColumn(): Promise<string | undefined>;
}

/** A variable's text, read as one kind of value or refused by name. */
export class Value {
  constructor(
    readonly name: string,
    readonly text: string,
  ) {}

  refuse(remedy: string): never {
    throw new InputError(`the environment variable ${this.name} is ${quote(this.text)}; ${remedy}`);
  }

  #decimal(): number {
    return /^\+?(\d[\d_]*(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i.test(this.text)
      ? Number(this.text.replaceAll("_", ""))
      : Number.NaN;
  }

  whole(least: number, most = 2 ** 31 - 1): number {
    const value = this.#decimal();
    if (Number.isInteger(value) && value >= least && value <= most) return value;
    return this.refuse(`give a whole number from ${least} to ${most}`);
  }

  amount(least = 0): number {
    const value = this.#decimal();
    return value >= least && value <= 1e30
      ? value
      : this.refuse(`give a number from ${least} to 1e30, with a point as its decimal mark`);
  }

  isOn(): boolean {
    return this.text === "0" || this.text === "1" ? this.text === "1" : this.refuse("give 0 or 1");
  }

  choice<T extends string>(choices: readonly T[]): T {
    const fold = (text: string): string => text.toLowerCase().replace(/[-_]/g, "");
    return choices.find((one) => fold(one) === fold(this.text)) ?? this.refuse(suggest(this.text, choices));
  }
}

/** Text tells why a variable sets nothing. */
type Effect = (value: Value, situation: Situation) => Settings | string | Promise<Settings | string>;

function dataPath(value: Value, { flags }: Situation): Settings {
  const find = (part: string): string | undefined => {
    const folder = join(value.text, part);
    const hasFiles = existsSync(folder) && globSync("*.tfrecord", { cwd: folder }).length > 0;
    return hasFiles ? `${escapePath(folder)}/*.tfrecord` : undefined;
  };
  const [train, test] = [find("train"), find("test")];
  if (train === undefined && flags.data?.train === undefined)
    value.refuse("name a folder with train/*.tfrecord and test/*.tfrecord");
  return { ...(train && { "data.train": train }), ...(test && { "data.eval": test }) };
}

/** The rows of RecSDK's examples, a rank. */
const VOCABULARY = { HBM: [24e6, 0], DDR: [24.5e6, 0], SSD: [2.1e6, 24e6] };

function rowLimit(mode: keyof typeof VOCABULARY, { memoryRows, launch }: Situation): number {
  const [inMemory, onDisk] = VOCABULARY[mode];
  return Math.min(2 ** 31 - 1, ((memoryRows ?? inMemory) + onDisk) * launch.size);
}

function cacheMode(value: Value, situation: Situation): Settings {
  const { config, memoryRows, rowBytes } = situation;
  const mode = value.choice(["HBM", "DDR", "SSD"]);
  if (mode !== "SSD") return { "embedding.cache_mode": "memory" };
  const megabytes = Math.ceil(((memoryRows ?? VOCABULARY.SSD[0]) * rowBytes) / 2 ** 20);
  return {
    "embedding.cache_mode": "ssd",
    "embedding.memory_mb": config.embedding?.memory_mb ?? megabytes,
    ...(memoryRows !== undefined && { "embedding.max_rows": rowLimit(mode, situation) }),
  };
}

function expansion(value: Value, situation: Situation): Settings {
  const { max_rows, cache_mode } = situation.config.embedding ?? {};
  const limit = max_rows ?? rowLimit(cache_mode === "ssd" ? "SSD" : "DDR", situation);
  return { "embedding.max_rows": value.isOn() ? undefined : limit };
}

function admission(value: Value, { config: { data, embedding } }: Situation): Settings {
  if (!value.isOn()) return { "embedding.access_threshold": undefined, "embedding.eviction_threshold": undefined };
  return {
    "embedding.access_threshold": embedding?.access_threshold ?? 1000,
    "embedding.eviction_threshold": embedding?.eviction_threshold ?? 180,
    ...(data?.timestamp === undefined && { "embedding.eviction_clock": "wall" }),
  };
}

async function secondLookUp(value: Value, { config, firstIdColumn }: Situation): Promise<Settings | string> {
  if (!value.isOn()) return "no second look-up is added";
  const column = await firstIdColumn();
  if (column === undefined && config.data?.train === undefined) return "the saved model's look-ups stand";
  if (column === undefined) value.refuse('no column is known to hold ids; give one type = "id" in [features]');
  return { "features.second_look_up.column": column };
}

function scheduleKey(key: string): Effect {
  return (value, { config }) => ({
    [`schedule.${key}`]: stepsOfRows(value.whole(0, Number.MAX_SAFE_INTEGER), config.train?.batch_size as number),
  });
}

function agrees(value: Value, what: string, actual: number): string {
  if (value.whole(0) !== actual) value.refuse(`${what} is ${actual}; unset it, or start the ranks with mpirun -n`);
  return "agrees with the launch";
}

/** In the order of their use: later ones may depend on what earlier ones set. */
export const VARIABLES: Record<string, Effect> = {
  RANK_ID: (value, { launch }) => agrees(value, "this process's rank", launch.rank),
  TRAIN_RANK_SIZE: (value, { launch }) => agrees(value, "the number of ranks", launch.size),
  DLRM_CRITEO_DATA_PATH: dataPath,
  BATCH_SIZE: (value, { launch }) => ({
    "train.batch_size": value.whole(1, Math.floor(2 ** 20 / launch.size)) * launch.size,
  }),
  OPTIMIZER: (value) => {
    const name = value.choice(OPTIMIZERS);
    return { "optimizer.dense.name": name, "optimizer.sparse.name": name };
  },
  DENSE_LR: (value) => ({ "optimizer.dense.lr": value.amount() }),
  SPARSE_LR: (value) => ({ "optimizer.sparse.lr": value.amount() }),
  LOSS_SCALE: (value) => ({ "train.loss_scale": value.amount(1e-30) }),
  USE_ADACONS: (value) => ({ "train.aggregation": value.isOn() ? "adacons" : "mean" }),
  WARM_STEPS: scheduleKey("warmup_steps"),
  DECAY_START_STEPS: scheduleKey("decay_start_step"),
  DECAY_STEPS: scheduleKey("decay_steps"),
  INTERVAL: (value) => ({ "train.eval_every": value.whole(1), "train.dump_predictions": `interval_${value.whole(1)}` }),
  CACHE_MODE: cacheMode,
  USE_DYNAMIC_EXPANSION: expansion,
  USE_FAAE: admission,
  USE_DP: (value) => ({ "embedding.replicate": value.isOn() }),
  HUGE_TLB_ENABLE: (value) => ({ "embedding.huge_pages": value.isOn() }),
  USE_MULTI_LOOKUP: secondLookUp,
  USE_MODIFY_GRAPH: (value) => {
    value.isOn();
    return "no effect, as look-ups are always wired in";
  },
};
