// Warns of data whose unknown or missing values are far from those of training.
import { type Log, listOf, quote } from "../../base/words.js";
import { findColumn } from "../../data/column-names.js";
import type { IdColumn } from "../../data/column-types.js";
import type { DataFile } from "../../data/data-file.js";
import { lazySample, type Sampler } from "../../data/infer/sample.js";
import { idMeaningOf } from "../../data/schema/data-schema.js";
import { idRules } from "../../data/values/rules.js";
import { hasEmbedding } from "../../embedding/distinct-ids.js";
import { lookupFeatures } from "../../features/schema.js";
import type { TrainingShares } from "../../features/shares.js";
import type { Kernels } from "../../native/kernels.js";
import { parseHex } from "../../native/scan/cells.js";
import { idWords } from "../../native/scan/record.js";
import { parseId } from "../../native/scan/values/ids.js";
import type { Scorer } from "../scorer.js";
import { idsIn, type Knows, likelyCause } from "./causes.js";
import type { MeasuredShares } from "./counter.js";
import { findJumps, type Jump } from "./jumps.js";

/** The other features of a kind of jump are only named. */
const JUMPS_EXPLAINED = 3;
/** The most columns that one may have been swapped with. */
const MAX_OTHERS = 64;

export interface SharesContext {
  scorer: Scorer;
  /** Undefined for a model that was saved without them. */
  trainingShares: TrainingShares | undefined;
  /** The data that was measured. */
  files: readonly DataFile[];
  kernels: Kernels;
  log: Log;
}

function percent(share: number): string {
  const digits = share >= 0.0005 && share < 0.01 ? 1 : 0;
  return `${(100 * share).toFixed(digits)}%`;
}

function holdsIds(feature: MeasuredShares): feature is MeasuredShares & { column: IdColumn } {
  return feature.ids > 0 && (feature.column?.type === "id" || feature.column?.type === "ids");
}

/** Asks the model through a batch of one row, in which this feature has all the ids and the others none. */
function knowledgeOf(scorer: Scorer, name: string, column: IdColumn): Knows {
  const { rules } = idRules(idMeaningOf(scorer.schema, column));
  const lookups = lookupFeatures(scorer.schema);
  const lookup = lookups.findIndex((feature) => feature.name === name);
  return async (texts) => {
    const parsed = texts.map((text) => (column.encoding === "hex" ? parseHex(text) : parseId(text, rules)));
    const ids = Int32Array.from(parsed.flatMap((id) => idWords(id ?? 0n)));
    const offsets = new Int32Array(lookups.length + 1).fill(texts.length, lookup + 1);
    let known: boolean[] = [];
    await scorer.find({ rows: 1, ids, offsets }, ({ places, bags }) => {
      if (places.length > 0) known = parsed.map((id, at) => id !== undefined && hasEmbedding(places[bags.inverse[at]]));
    });
    return known;
  };
}

async function explainUnknown(
  feature: MeasuredShares,
  measured: readonly MeasuredShares[],
  { scorer, files }: SharesContext,
  sample: Sampler,
): Promise<string> {
  if (feature.column?.type === "number") return "They lie outside the range of training; check their unit.";
  const at = findColumn(files[0].columns, feature.column?.name ?? "");
  const otherwise = "Check that they are written as in training; if they are new, train on newer data.";
  if (!holdsIds(feature) || at < 0) return otherwise;
  const others = measured
    .filter(holdsIds)
    .filter(({ column }) => column !== feature.column)
    .slice(0, MAX_OTHERS)
    .map(({ name, column }) => [name, knowledgeOf(scorer, name, column)] as const);
  const ids = idsIn((await sample()).columns[at], feature.column);
  return (await likelyCause(ids, knowledgeOf(scorer, feature.name, feature.column), new Map(others))) ?? otherwise;
}

/** That of the column, which is what a user can mend. */
const nameOf = ({ feature }: Jump): string => feature.column?.name ?? feature.name;

function describeJump(jump: Jump): string {
  const [name, { of, now, before }] = [nameOf(jump), jump];
  const usual = before === undefined ? "" : `, against ${percent(before)} in training`;
  return of === "unknown"
    ? `${percent(now)} of the values of ${quote(name)} are unknown to the model${usual}.`
    : `${quote(name)} is missing in ${percent(now)} of the rows${usual}.`;
}

function explainMissing({ now }: Jump): string {
  return now === 0
    ? "If its gaps were filled in, leave them empty, as in training."
    : "Check the step that fills the column.";
}

/** On several ranks, all of them call it together. */
export async function warnOfJumps(measured: readonly MeasuredShares[], context: SharesContext): Promise<void> {
  const jumps = findJumps(measured, context.trainingShares);
  const sample = lazySample(context.files, context.kernels);
  const { log } = context;
  for (const kind of ["unknown", "missing"] as const) {
    const own = jumps.filter(({ of }) => of === kind);
    for (const jump of own.slice(0, JUMPS_EXPLAINED)) {
      const advice =
        kind === "unknown" ? await explainUnknown(jump.feature, measured, context, sample) : explainMissing(jump);
      log(`Warning: ${describeJump(jump)} ${advice}`);
    }
    const rest = own.slice(JUMPS_EXPLAINED).map(nameOf);
    if (rest.length > 0) log(`Warning: the share of ${kind} values has also jumped in ${listOf(rest, 30)}.`);
  }
}
