import { GATING } from "./gating.js";
import { CALL_WORDS, Flag, OPERANDS, Op, Scope, type Tile } from "./plan.js";

export interface RunPlanArgs {
  arena: Float32Array;
  /** From `encodeCalls`. */
  calls: Int32Array;
  rows: number;
  tileRows: number;
  /** Lane l takes the rows from floor(rows * l / lanes) on. A lane without rows writes nothing. */
  lanes: number;
  workers: number;
  /** From one copy of a `lane` or `worker` operand to the next. */
  laneSize: number;
  /** If given, the seconds that each call takes are added here, worker after worker. */
  seconds?: Float32Array;
}

function product({ arena, width, depth, flags, strides, at: [out, input, weights, addend, mask] }: Tile): void {
  const [down, across] = flags & Flag.transposed ? [1, strides[2]] : [strides[2], 1];
  const finish = (column: number, sum: number): void => {
    if (column >= width) return;
    const value = addend < 0 ? sum : sum + arena[addend + column];
    arena[out + column] = (flags & Flag.relu && value < 0) || (mask >= 0 && !(arena[mask + column] > 0)) ? 0 : value;
  };
  // Four columns at a time: this loop is most of a run where there is no native back end.
  for (let column = 0; column < width; column += 4) {
    let [a, b, c, d] = [0, 0, 0, 0];
    const last = width - 1 - column;
    const [second, third, fourth] = [
      Math.min(1, last) * across,
      Math.min(2, last) * across,
      Math.min(3, last) * across,
    ];
    for (let k = 0, right = weights + column * across; k < depth; k++, right += down) {
      const left = arena[input + k];
      a += left * arena[right];
      b += left * arena[right + second];
      c += left * arena[right + third];
      d += left * arena[right + fourth];
    }
    finish(column, a);
    finish(column + 1, b);
    finish(column + 2, c);
    finish(column + 3, d);
  }
}

function weightGradient(tile: Tile, first: boolean): void {
  const { arena, width, depth } = tile;
  const [weights, bias, input, gradient] = tile.at;
  const accumulate = (row: number, factor: number): void => {
    if (first) arena.fill(0, row, row + width);
    if (factor !== 0) for (let j = 0; j < width; j++) arena[row + j] += factor * arena[gradient + j];
  };
  for (let k = 0; k < depth; k++) accumulate(weights + k * tile.strides[0], arena[input + k]);
  if (bias >= 0) accumulate(bias, 1);
}

function multiplyAdd({ arena, width, at: [out, a, b, addend] }: Tile): void {
  for (let j = 0; j < width; j++) {
    arena[out + j] = arena[a + j] * (b < 0 ? 1 : arena[b + j]) + (addend < 0 ? 0 : arena[addend + j]);
  }
}

function mask({ arena, width, at: [gradient, activation] }: Tile): void {
  for (let j = 0; j < width; j++) if (!(arena[activation + j] > 0)) arena[gradient + j] = 0;
}

function rowSum({ arena, width, at: [out, input] }: Tile): void {
  let sum = 0;
  for (let j = 0; j < width; j++) sum += arena[input + j];
  arena[out] = sum;
}

function spread({ arena, width, at: [out, input, addend] }: Tile): void {
  for (let j = 0; j < width; j++) arena[out + j] = arena[input] + (addend < 0 ? 0 : arena[addend + j]);
}

function dots({ arena, width, depth, at: [out, input] }: Tile): void {
  for (let i = 1, pair = out; i < width; i++) {
    for (let j = 0; j < i; j++) {
      let sum = 0;
      for (let k = 0; k < depth; k++) sum += arena[input + i * depth + k] * arena[input + j * depth + k];
      arena[pair++] = sum;
    }
  }
}

function dotsGradient({ arena, width, depth, at: [out, input, gradient, addend] }: Tile): void {
  for (let k = 0; k < width * depth; k++) arena[out + k] = addend < 0 ? 0 : arena[addend + k];
  for (let i = 1, pair = gradient; i < width; i++) {
    for (let j = 0; j < i; j++, pair++) {
      for (let k = 0; k < depth; k++) {
        arena[out + i * depth + k] += arena[pair] * arena[input + j * depth + k];
        arena[out + j * depth + k] += arena[pair] * arena[input + i * depth + k];
      }
    }
  }
}

function loss({ arena, width, at: [losses, gradient, logits, labels, weights] }: Tile): void {
  for (let j = 0; j < width; j++) {
    const [logit, label, weight] = [arena[logits + j], arena[labels + j], arena[weights + j]];
    arena[losses + j] = weight * (Math.max(logit, 0) - logit * label + Math.log1p(Math.exp(-Math.abs(logit))));
    arena[gradient + j] = weight * (1 / (1 + Math.exp(-logit)) - label);
  }
}

/** Each handles one row; `first` marks the first row of a lane. */
const OPERATIONS: Record<number, (tile: Tile, first: boolean) => void> = {
  [Op.product]: product,
  [Op.weightGradient]: weightGradient,
  [Op.multiplyAdd]: multiplyAdd,
  [Op.mask]: mask,
  [Op.rowSum]: rowSum,
  [Op.spread]: spread,
  [Op.dots]: dots,
  [Op.dotsGradient]: dotsGradient,
  [Op.loss]: loss,
  ...GATING,
};

function runCall(args: RunPlanArgs, call: Int32Array, lane: number, from: number, to: number, first: boolean): void {
  const [op, width, depth, flags] = call;
  const tile: Tile = { arena: args.arena, width, depth, flags, at: [], strides: [] };
  for (let slot = 0; slot < OPERANDS; slot++) {
    const [scope, offset, stride] = call.subarray(4 + 3 * slot);
    const shift = scope === Scope.batch ? from * stride : scope === Scope.lane ? lane * args.laneSize : 0;
    tile.at.push(scope === 0 ? -1 : offset + shift);
    tile.strides.push(stride);
  }
  const perRow = op === Op.product ? [0, 1, 3, 4] : op === Op.weightGradient ? [2, 3] : [0, 1, 2, 3, 4];
  for (let row = from; row < to; row++) {
    OPERATIONS[op](tile, first && row === from);
    for (const slot of perRow) tile.at[slot] += tile.strides[slot];
  }
}

/** The first worker takes every tile. */
export function runPlan(args: RunPlanArgs): void {
  const { calls, rows, tileRows, lanes, seconds } = args;
  for (let lane = 0; lane < lanes; lane++) {
    const begin = Math.floor((rows * lane) / lanes);
    const end = Math.floor((rows * (lane + 1)) / lanes);
    for (let row = begin; row < end; row += tileRows) {
      for (let at = 0; at < calls.length; at += CALL_WORDS) {
        const began = performance.now();
        runCall(args, calls.subarray(at, at + CALL_WORDS), lane, row, Math.min(end, row + tileRows), row === begin);
        if (seconds) seconds[at / CALL_WORDS] += (performance.now() - began) / 1000;
      }
    }
  }
}
