// Fills in what the user left unsaid.

import { InputError } from "../base/errors.js";
import { defined } from "../base/objects.js";
import type { Config, OptimizerConfig, OptimizerSettings, Schedule } from "./schema.js";

export const DEFAULT_SEED = 128;
export const DEFAULT_MAX_TO_KEEP = 5;

const ADAM = { lr: 0.001, keys: ["beta1", "beta2", "eps"] };
export const OPTIMIZER_DEFAULTS: Record<OptimizerSettings["name"], { lr: number; keys: string[] }> = {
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
    ...defined(given),
  };
}

export type Optimizers = Record<"dense" | "sparse" | "wide", OptimizerSettings>;

export function resolveOptimizers({ dense, sparse, wide }: Config["optimizer"] = {}): Optimizers {
  return {
    dense: resolveOptimizer(dense, "dense"),
    sparse: resolveOptimizer(sparse, "sparse"),
    wide: resolveOptimizer(wide?.name ? wide : { ...sparse, ...defined(wide) }, "sparse"),
  };
}

export function resolveSchedule(given: Config["schedule"] = {}): Schedule {
  const { warmup_steps = 0, decay_steps = 0, decay_start_step = warmup_steps } = given;
  if (given.decay_start_step !== undefined && given.decay_steps === undefined) {
    throw new InputError(
      "schedule.decay_start_step is set, but not how long the decay lasts; set schedule.decay_steps",
    );
  }
  return { ...defined(given), warmup_steps, decay_start_step, decay_steps };
}

/** Such a run needs its rows in the order of time. */
export function evictsByDataTime({ embedding }: Config): boolean {
  const tables = [
    embedding,
    ...Object.values(embedding?.tables ?? {}).map((table) => ({ ...embedding, ...defined(table) })),
  ];
  return tables.some((table) => table?.eviction_threshold !== undefined && table.eviction_clock !== "wall");
}
