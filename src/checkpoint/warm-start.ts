// First weights from another run. Optimizer slots and the step start afresh.
import { isDeepStrictEqual } from "node:util";
import type { StoredTensor } from "../artifact/safetensors.js";
import { explainFileError, InputError } from "../base/errors.js";
import { count, type Log, listOf, quote } from "../base/words.js";
import { findRecSdk, importRecSdkTable, openRecSdkTables } from "../compat/recsdk/recsdk.js";
import type { TableHandle } from "../embedding/embeddings.js";
import { importPiece } from "../embedding/pieces.js";
import { type Schema, tableEncodings } from "../features/schema.js";
import type { Model } from "../models/model.js";
import type { Kernels } from "../native/kernels.js";
import { checkPath } from "../storage/open.js";
import { warnOfChangedInputs } from "./changed-inputs.js";
import { openCheckpoint } from "./locate.js";
import { choose } from "./model-state.js";
import type { WarmStart } from "./settings.js";
import { denseTensors } from "./tensors.js";

export interface WarmStartReport {
  /** Tables and layers of this model. */
  loaded: string[];
  not_loaded: { name: string; reason: string }[];
  /** Tables and layers of the source that nothing took. */
  unused: string[];
}

type Seen = { step: number; time: number };

interface Source {
  tables: Map<string, { width: number; load(target: TableHandle, seen: Seen): Promise<void> }>;
  dense: Map<string, StoredTensor>;
  /** How each table's ids were encoded, where that is known. */
  encodings: Map<string, string>;
  schema?: Schema;
}

async function openSource(path: string, kernels: Kernels): Promise<Source> {
  checkPath(path);
  const recsdk = findRecSdk(path);
  if (recsdk) {
    const tables = (await openRecSdkTables(recsdk.folders)).map(
      (table) =>
        [
          table.name,
          {
            width: table.width,
            load: (target: TableHandle, seen: Seen) => importRecSdkTable(table, target, false, seen),
          },
        ] as const,
    );
    return { tables: new Map(tables), dense: new Map(), encodings: new Map() };
  }
  const checkpoint = await openCheckpoint(path, undefined, kernels);
  const tables = checkpoint.manifest.tables.map(({ name, width }) => {
    const load = async (target: TableHandle, seen: Seen): Promise<void> => {
      checkpoint.reserve(name, target);
      for await (const { kind, ids, counts, weights } of checkpoint.pieces(name, target.group.shard))
        importPiece(target, { kind, ids, counts, weights }, seen);
    };
    return [name, { width, load }] as const;
  });
  const schema = checkpoint.manifest.model?.schema;
  const encodings = schema ? tableEncodings(schema) : new Map<string, string>();
  return {
    tables: new Map(tables),
    dense: await checkpoint.dense(),
    encodings,
    schema,
  };
}

export async function warmStart(
  model: Model,
  given: string | WarmStart,
  kernels: Kernels,
  log: Log,
): Promise<WarmStartReport> {
  const options: WarmStart = typeof given === "string" ? { from: given } : given;
  const { from } = options;
  if (from === undefined)
    throw new InputError("checkpoint.warm_start names no source; set checkpoint.warm_start.from to a run's path");
  const source = await openSource(from, kernels).catch((error: unknown) => {
    throw explainFileError(error, "read", from);
  });
  const renames = new Map(Object.entries(options.rename ?? {}));
  const own = [...choose(model, "layers", {}), ...choose(model, "tables", {})];
  const strayName = [...renames.keys()].find((name) => !own.includes(name));
  if (strayName !== undefined)
    throw new InputError(
      `checkpoint.warm_start.rename has the key ${quote(strayName)}, but the model has no such table or layer; choose from ${listOf(own, 20)}`,
    );
  const report: WarmStartReport = { loaded: [], not_loaded: [], unused: [] };
  const used = new Set<string>();
  const refuse = (kind: "tables" | "layers", name: string, reason: string): InputError =>
    new InputError(
      `cannot warm start ${quote(name)} from ${from}: ${reason}; make them agree, or leave it out of checkpoint.warm_start.${kind}`,
    );
  /** `load` returns why it could not. That is an error for a name that was asked for by itself. */
  const each = async (
    kind: "tables" | "layers",
    load: (name: string, there: string) => Promise<string | undefined>,
  ): Promise<void> => {
    const chosen = choose(model, kind, options);
    for (const name of choose(model, kind, {})) {
      const there = renames.get(name) ?? name;
      const reason = chosen.includes(name) ? await load(name, there) : "not chosen";
      if (reason && chosen.includes(name) && (renames.has(name) || options[kind]?.includes(name)))
        throw refuse(kind, name, reason);
      if (reason) report.not_loaded.push({ name, reason });
      else {
        report.loaded.push(name);
        used.add(there);
      }
    }
  };

  await each("layers", async (name, there) => {
    const pairs = [...denseTensors(model.network, [], (layer) => layer === name)].map(
      ([key, mine]) => [mine, source.dense.get(there + key.slice(name.length))] as const,
    );
    for (const [mine, theirs] of pairs) {
      if (!theirs) return "the source has no such layer";
      if (mine.shape.join() !== theirs.shape.join())
        return `its shape is ${mine.shape.join("x")} here and ${theirs.shape.join("x")} there`;
    }
    for (const [mine, theirs] of pairs) mine.data.set((theirs as StoredTensor).data);
    return undefined;
  });
  if (report.loaded.length > 0 && source.schema) warnOfChangedInputs(model.spec.schema, source.schema, log);
  await each("tables", async (name, there) => {
    const [target, table] = [model.embeddings.tables.get(name) as TableHandle, source.tables.get(there)];
    if (!table) return "the source has no such table";
    if (table.width !== target.group.store.width)
      throw refuse("tables", name, `its width is ${target.group.store.width} here and ${table.width} there`);
    const [mine, theirs] = [tableEncodings(model.spec.schema).get(name), source.encodings.get(there)];
    if (mine && theirs && mine !== theirs)
      throw refuse("tables", name, `its ids are encoded as ${mine} here and ${theirs} there`);
    await table.load(target, { step: 0, time: model.embeddings.timeOf(target.group) });
    return undefined;
  });

  // Ranks may finish far apart, and timers have to run meanwhile.
  await model.cluster.barrier().done();
  model.embeddings.tally();

  // A bucket's row stands for a range of values, and quantiles move with the data.
  const buckets = source.schema?.features.filter((feature) => feature.kind === "bucket") ?? [];
  for (const { name, table, edges } of model.spec.schema.features.filter((feature) => feature.kind === "bucket")) {
    const theirs = buckets.find((feature) => feature.table === (renames.get(table) ?? table));
    if (theirs && report.loaded.includes(table) && !isDeepStrictEqual(theirs.edges, edges))
      log(
        `Warning: the rows of ${quote(name)} were learned with other buckets, ${JSON.stringify(theirs.edges)}; give those as its buckets to keep their meaning.`,
      );
  }

  const layersThere = [...source.dense.keys()]
    .filter((key) => key.endsWith(".weight"))
    .map((key) => key.slice(0, -".weight".length));
  report.unused = [...layersThere, ...source.tables.keys()].filter((name) => !used.has(name));
  if (report.loaded.length === 0) {
    throw new InputError(
      `nothing in ${from} fits this model: it has ${listOf(report.unused)}; map names with checkpoint.warm_start.rename`,
    );
  }
  log(`Warm start from ${from}: loaded ${count(report.loaded.length, "part")}: ${listOf(report.loaded, 100)}.`);
  for (const reason of new Set(report.not_loaded.map((part) => part.reason))) {
    log(
      `  Not loaded (${reason}): ${listOf(
        report.not_loaded.filter((part) => part.reason === reason).map((part) => part.name),
        100,
      )}.`,
    );
  }
  if (report.unused.length > 0) log(`  Unused there: ${listOf(report.unused, 100)}.`);
  return report;
}
