// optimizer_config, with its rate and the rate's decay.
import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { amount, fraction, whole } from "../../base/setting-types.js";
import type { Config } from "../../config/schema.js";
import type { OptimizerConfig } from "../../optim/settings.js";
import { type PipelineBlock, protoBool } from "./block.js";

const DEFAULT_RATE = 0.002;

interface Rate {
  lr?: number;
  schedule?: Config["schedule"];
}

function exponential(block: PipelineBlock): Rate {
  const lr = block.value("initial_learning_rate", amount) ?? DEFAULT_RATE;
  const burnIn = block.value("burnin_steps", whole(0)) ?? 0;
  // Without a rate of its own, the burn-in only puts the decay off.
  const rises = Boolean(block.value("burnin_learning_rate", amount)) && burnIn > 0;
  if (rises) block.leave("burnin_learning_rate", "the warm-up starts from 0");
  const schedule = {
    warmup_steps: rises ? burnIn : 0,
    decay_start_step: burnIn,
    decay: "exponential",
    decay_steps: block.value("decay_steps", whole(1)) ?? 4_000_000,
    decay_rate: block.value("decay_factor", z.number().positive().max(1)) ?? 0.95,
    staircase: block.value("staircase", protoBool) ?? true,
    min_factor: minFactor(block.value("min_learning_rate", amount), lr),
  } as const;
  return { lr, schedule };
}

function minFactor(min: number | undefined, lr: number): number {
  return min ? Math.min(1, Number((min / lr).toPrecision(12))) : 0;
}

function polynomial(block: PipelineBlock): Rate {
  const lr = block.value("learning_rate_base", amount);
  const power = block.value("power", amount) ?? 1;
  if (power !== 1 && power !== 2) block.leave("power", `it is taken as ${power < 1.5 ? 1 : 2}`);
  const min_factor = minFactor(block.value("end_learning_rate", amount), lr ?? DEFAULT_RATE);
  if (min_factor > 0) block.leave("end_learning_rate", "the rate falls towards 0, and stays at this once it is there");
  const decay_steps = block.value("total_steps", whole(1));
  return { lr, schedule: { warmup_steps: 0, decay: power < 1.5 ? "linear" : "quadratic", decay_steps, min_factor } };
}

/** For a decay that recloom lacks, only the base rate is kept. */
function withoutDecay(key: string): (block: PipelineBlock) => Rate {
  return (block) => {
    block.remark("", "the rate stays at its base");
    return { lr: block.value(key, amount) ?? DEFAULT_RATE };
  };
}

const RATES: Record<string, (block: PipelineBlock) => Rate> = {
  constant_learning_rate: (block) => ({ lr: block.value("learning_rate", amount) ?? DEFAULT_RATE }),
  exponential_decay_learning_rate: exponential,
  poly_decay_learning_rate: polynomial,
  cosine_decay_learning_rate: withoutDecay("learning_rate_base"),
  manual_step_learning_rate: withoutDecay("initial_learning_rate"),
};

type OptimizerReader = (block: PipelineBlock) => OptimizerConfig;

const adam: OptimizerReader = (block) => ({
  name: "adam",
  beta1: block.value("beta1", fraction),
  beta2: block.value("beta2", fraction),
});

const momentum: OptimizerReader = (block) => ({
  name: "momentum",
  momentum: block.value("momentum_optimizer_value", fraction),
});

const accumulator = (block: PipelineBlock): number => block.value("initial_accumulator_value", amount) ?? 0.1;

function withoutDecoupledDecay(read: OptimizerReader): OptimizerReader {
  return (block) => {
    block.remark("weight_decay", "recloom's weight_decay is added to the gradient, and not taken from the weight");
    return read(block);
  };
}

const OPTIMIZERS: Record<string, OptimizerReader> = {
  adam_optimizer: adam,
  adam_async_optimizer: adam,
  lazy_adam_optimizer: adam,
  adamw_optimizer: withoutDecoupledDecay(adam),
  adam_asyncw_optimizer: withoutDecoupledDecay(adam),
  momentum_optimizer: momentum,
  momentumw_optimizer: withoutDecoupledDecay(momentum),
  adagrad_optimizer: (block) => ({ name: "adagrad", initial_accumulator: accumulator(block) }),
  ftrl_optimizer: (block) => {
    block.accept("learning_rate_power", -0.5);
    const [l1, l2] = ["l1_reg", "l2_reg"].map((key) => block.value(key, amount));
    return { name: "ftrl", initial_accumulator: accumulator(block), l1, l2 };
  },
};

interface OptimizerPart extends Pick<Rate, "schedule"> {
  optimizer: OptimizerConfig;
  config: PipelineBlock;
}

function readOptimizer(config: PipelineBlock): OptimizerPart {
  config.accept("use_moving_average", false);
  config.leave("rms_prop_optimizer", "recloom's default optimizer takes its place");
  const kind = Object.keys(OPTIMIZERS).find((key) => config.has(key));
  if (kind === undefined) return { optimizer: {}, config };
  const block = config.block(kind);
  const rate = block.block("learning_rate");
  const rateKind = Object.keys(RATES).find((key) => rate.has(key));
  const { lr, schedule } = rateKind === undefined ? ({} as Rate) : RATES[rateKind](rate.block(rateKind));
  return { optimizer: { ...OPTIMIZERS[kind](block), lr }, schedule, config };
}

/** Of two optimizers, the first is for embeddings and the second for layers. In WideAndDeep a first one is for the wide part. */
export function readOptimizers(
  train: PipelineBlock,
  isWideDeep: boolean,
  decay: { dense: number; sparse: number },
): Pick<Config, "optimizer" | "schedule"> {
  const all = train.blocks("optimizer_config").map(readOptimizer);
  const max = isWideDeep ? 3 : 2;
  if (all.length > max) train.refuse("optimizer_config", `is given ${all.length} times; give it at most ${max} times`);
  const wide = isWideDeep && all.length > 1 ? all[0] : undefined;
  const [sparse, dense] = [all.at(wide ? 1 : 0), all.at(-1)];
  for (const { schedule, config } of all)
    if (!isDeepStrictEqual(schedule, dense?.schedule))
      config.remark("learning_rate", "all rates decay as the last one does");
  return {
    optimizer: {
      dense: { ...dense?.optimizer, weight_decay: decay.dense },
      sparse: { ...sparse?.optimizer, weight_decay: decay.sparse },
      wide: wide && { ...wide.optimizer, weight_decay: decay.sparse },
    },
    schedule: dense?.schedule,
  };
}
