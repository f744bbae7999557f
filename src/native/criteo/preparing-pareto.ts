// NumPy takes `exp` and `log` from the C library, which nearly always rounds them correctly. JavaScript's are often off
// in the last bit. That matters only where the result is very near an integer, so there they are computed exactly.

const BITS = 160n;
const ONE = 1n << BITS;

const toFixed = (value: number): bigint => BigInt(Math.round(value * 2 ** Number(BITS)));
const toNearest = (fixed: bigint): number => Number(fixed) / 2 ** Number(BITS);

function fixedExp(power: bigint): bigint {
  let total = ONE;
  for (let n = 1n, term = power; term > 0n; term = ((term * power) >> BITS) / ++n) total += term;
  return total;
}

/** exp(-ln(v) / 0.25) - 1, for v in (0, 1]. Its whole part is what C gives, below 2^31. */
export function paretoValue(v: number): number {
  const near = 1 / (v * v * (v * v));
  if (near > 2 ** 32 || Math.abs(near - Math.round(near)) > near * 1e-13) return near - 1;
  const rough = toFixed(-Math.log(v));
  // One step of Newton's method doubles the digits that are right.
  const minusLog = toNearest(rough + ONE - ((fixedExp(rough) * toFixed(v)) >> BITS));
  return toNearest(fixedExp(toFixed(4 * minusLog))) - 1;
}
