// What the `encodeNumbers` kernel is to make of a schema's numbers.
import { type EncodeNumbersArgs, NumberKind } from "../native/scan/numbers.js";
import { isBucketed, isDense, type NumberFeature } from "./schema.js";

export function numberOutputs(features: readonly NumberFeature[]): Pick<EncodeNumbersArgs, "outputs" | "constants"> {
  const [outputs, constants]: number[][] = [[], []];
  for (const [number, feature] of features.entries()) {
    const add = (kind: number, readsZero: boolean, own: readonly number[] = []): void => {
      outputs.push(kind, number, Number(readsZero), constants.length, constants.length + own.length);
      for (const constant of own) constants.push(constant);
    };
    const { missing } = feature;
    if (isBucketed(feature)) {
      if (feature.edges === "log") add(NumberKind.logBucket, missing !== "own");
      else add(NumberKind.edgeBucket, missing === "zero", feature.edges.map(Math.fround));
    }
    if (!isDense(feature)) continue;
    const { transform } = feature;
    if (transform.kind === "standardize")
      add(NumberKind.standardize, missing === "zero", [transform.mean, transform.deviation]);
    else add(transform.kind === "log" ? NumberKind.log : NumberKind.plain, true);
    if (missing === "own") add(NumberKind.isMissing, false);
  }
  return { outputs: Int32Array.from(outputs), constants: new Int32Array(Float64Array.from(constants).buffer) };
}
