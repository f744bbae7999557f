// Batch normalisation, before its gain and bias: Ioffe and Szegedy, 2015, arXiv 1502.03167.
import { z } from "zod";
import { broadcastable, type OnnxBuilder, type OnnxInput, type OnnxTraining } from "../../onnx.js";
import { defineOp, requireAxes, sameShape } from "../../op.js";
import { atLeast, presence, scalar } from "../sequence/padded.js";
import { batchMoments } from "./moments.js";

const EARLY_STEPS = 10;
/** From this many rows on, a batch's mean and variance are good enough to count in full. */
const ENOUGH_ROWS = 32;

/** `epsilon` is added to the variance. `momentum` is the share of the moving statistics that a step keeps. */
const attributes = z.strictObject({ epsilon: z.number().positive(), momentum: z.number().min(0).lt(1) });

/** Rounding can leave the variance of a constant column just below 0. */
const deviationOf = (variance: number, epsilon: number): number => Math.sqrt(Math.max(variance, 0) + epsilon);

/** Takes the result, its gradient, the input's moments, and the moments of the gradient with the result. */
export const batchNormGradient = defineOp({
  name: "batchNormGradient",
  arity: 4,
  attributes,
  shape: ([result]) => result,
  reference(out, [result, gradient, moments, gradientMoments], { attributes: { epsilon } }) {
    const width = out.length;
    for (let i = 0; i < width; i++) {
      const centered = gradient[i] - gradientMoments[i] - result[i] * gradientMoments[width + i];
      out[i] = centered / deviationOf(moments[width + i], epsilon);
    }
  },
});

/**
 * Shifts and scales each column of `x` to a mean of 0 and a variance of 1. Training goes by the second input, which is
 * `batchMoments(x, x)`. Scoring goes by the last two, a moving mean and variance, so a score does not depend on its
 * batch. Those are parameters that no optimizer changes: each update moves them by `movingShare` towards the batch's.
 */
export const batchNorm = defineOp({
  name: "batchNorm",
  arity: 4,
  attributes,
  shape: ([x, moments, mean, variance]) =>
    sameShape("batchNorm", [requireAxes("batchNorm", x, 1), moments.slice(1), mean, variance]),
  reference(out, [x, moments, ...moving], { attributes: { epsilon }, training }) {
    const [mean, variance] = training ? [moments, moments.subarray(out.length)] : moving;
    for (let i = 0; i < out.length; i++) out[i] = (x[i] - mean[i]) / deviationOf(variance[i], epsilon);
  },
  // The first rule includes what reaches `x` through its moments.
  gradient: ({ apply, inputs: [, moments], result, gradient, attributes }) => [
    () =>
      apply(batchNormGradient, [result, gradient, moments, apply(batchMoments, [gradient, result], {})], attributes),
    null,
    null,
    null,
  ],
  onnx(to, [x, , ...parameters], { epsilon, momentum }) {
    const moving = parameters.map(broadcastable);
    const [mean, variance] = to.training ? trainingMoments(to, to.training, x, moving, momentum) : moving;
    const deviation = to.apply("Sqrt", to.apply("Add", variance, scalar(to, epsilon)));
    return to.apply("Div", to.apply("Sub", x.value(), mean), deviation);
  },
});

/**
 * The batch's share of the moving statistics after the step numbered `step`, from 0. It starts at 1 and falls to
 * 1 - momentum. With a fixed share, a run of a few hundred steps would still be scored partly by the first values.
 */
export function movingShare(momentum: number, step: number): number {
  return Math.max(1 - momentum, EARLY_STEPS / (step + EARLY_STEPS));
}

/**
 * What that share is multiplied by for a batch of `rows`. A short batch counts as a whole one, as in TensorFlow and
 * PyTorch, unless it is tiny: the one row that ends an epoch has a variance of 0, and would spoil every score.
 */
export function statisticsWeightOf(rows: number, batchSize: number): number {
  return Math.min(1, rows / Math.min(batchSize, ENOUGH_ROWS));
}

/** In an exported network: gives the batch's mean and variance, and moves the `moving` ones as `movingShare` says. */
function trainingMoments(
  to: OnnxBuilder,
  training: OnnxTraining,
  x: OnnxInput,
  moving: readonly string[],
  momentum: number,
): string[] {
  const counted = x.sequence ? to.reshape(presence(to, x.sequence), [1]) : to.everyRow(scalar(to, 1), [1]);
  const count = atLeast(to, training.sumRows(counted), 1);
  const meanOf = (values: string): string => to.apply("Div", training.sumRows(to.apply("Mul", values, counted)), count);
  const mean = meanOf(x.value());
  const centered = to.apply("Sub", x.value(), mean);
  const moments = [mean, meanOf(to.apply("Mul", centered, centered))];
  const early = scalar(to, EARLY_STEPS);
  const share = atLeast(to, to.apply("Div", early, to.apply("Add", training.step(), early)), 1 - momentum);
  for (const [at, before] of moving.entries())
    training.assign(before, to.apply("Add", before, to.apply("Mul", share, to.apply("Sub", moments[at], before))));
  return moments;
}
