// The config's [optimizer] section.
import { z } from "zod";
import { defined } from "../base/objects.js";
import { amount, fraction, marked } from "../base/setting-types.js";

export const OPTIMIZERS = ["sgd", "momentum", "adagrad", "adam", "lazy_adam", "ftrl"] as const;
export type OptimizerName = (typeof OPTIMIZERS)[number];

const DEFAULT_NAMES = { dense: "adam", sparse: "adagrad" } as const;
const DEFAULT_RATES: Record<OptimizerName, number> = {
  sgd: 0.1,
  momentum: 0.01,
  adagrad: 0.05,
  adam: 0.001,
  lazy_adam: 0.001,
  ftrl: 0.05,
};
const FTRL_ACCUMULATOR = 0.1;
const NO_RATE_LIMIT = 1e30;

export const optimizerSchema = z.strictObject({
  name: marked(
    z
      .enum(OPTIMIZERS)
      .optional()
      .describe(`Default \`${DEFAULT_NAMES.dense}\` for dense weights and \`${DEFAULT_NAMES.sparse}\` for embeddings.`),
    "frozen",
  ),
  lr: amount
    .optional()
    .describe(
      `The base rate. Default ${OPTIMIZERS.map((name) => `${DEFAULT_RATES[name]} for \`${name}\``).join(", ")}.`,
    ),
  max_lr: amount.optional().describe("The rate is held at or below this, after the schedule. Default: no limit."),
  weight_decay: amount.default(0).describe("Added to the gradient, times the weight."),
  momentum: fraction.default(0.9).describe("Of `momentum`."),
  nesterov: z.boolean().default(false).describe("Of `momentum`."),
  beta1: fraction.default(0.9).describe("Of Adam."),
  beta2: fraction.default(0.999).describe("Of Adam."),
  eps: amount.min(1e-30).default(1e-8).describe("Of Adam and `adagrad`."),
  initial_accumulator: amount.optional().describe(`Of \`adagrad\` (default 0) and \`ftrl\` (${FTRL_ACCUMULATOR}).`),
  l1: amount.default(0).describe("Of `ftrl`."),
  l2: amount.default(0).describe("Of `ftrl`."),
});

export const optimizersSchema = z.strictObject({
  dense: optimizerSchema.optional().describe("For the layers' weights."),
  sparse: optimizerSchema.optional().describe("For embeddings."),
  wide: optimizerSchema.optional().describe("For the wide weights. Default: as `optimizer.sparse`."),
});

export type OptimizerConfig = z.input<typeof optimizerSchema>;
export type OptimizersConfig = z.input<typeof optimizersSchema>;
export type OptimizerSettings = Required<z.output<typeof optimizerSchema>>;
export type Optimizers = Record<keyof OptimizersConfig, OptimizerSettings>;

/** The keys that each optimizer reads, beside those that all do. */
export const OPTIMIZER_KEYS: Record<OptimizerName, (keyof OptimizerSettings)[]> = {
  sgd: [],
  momentum: ["momentum", "nesterov"],
  adagrad: ["eps", "initial_accumulator"],
  adam: ["beta1", "beta2", "eps"],
  lazy_adam: ["beta1", "beta2", "eps"],
  ftrl: ["initial_accumulator", "l1", "l2"],
};

export function resolveOptimizer(config: OptimizerConfig | undefined, role: "dense" | "sparse"): OptimizerSettings {
  const name = config?.name ?? DEFAULT_NAMES[role];
  return {
    name,
    lr: DEFAULT_RATES[name],
    max_lr: NO_RATE_LIMIT,
    initial_accumulator: name === "ftrl" ? FTRL_ACCUMULATOR : 0,
    ...optimizerSchema.parse(defined(config)),
  };
}

export function resolveOptimizers({ dense, sparse, wide }: OptimizersConfig = {}): Optimizers {
  return {
    dense: resolveOptimizer(dense, "dense"),
    sparse: resolveOptimizer(sparse, "sparse"),
    wide: resolveOptimizer(wide?.name ? wide : { ...sparse, ...defined(wide) }, "sparse"),
  };
}
