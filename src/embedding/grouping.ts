// Sorts a model's tables into groups that can share their kernel calls.
import { isDeepStrictEqual } from "node:util";
import { sum } from "../base/arrays.js";
import type { TableUse } from "../features/schema.js";
import { FOLDS } from "../native/table/constants.js";
import type { Optimizers } from "../optim/settings.js";
import { cachedEmbeddingBytes } from "./disk/budget.js";
import type { PoolingSpec } from "./pooling.js";
import type { TableSettings } from "./settings.js";
import { embeddingShape, type GroupOptions, type OptimizedColumns } from "./table-group.js";

type GroupPlan = Pick<GroupOptions, "tables" | "width" | "parts" | "budgetShare">;

function optimizedColumns(dim: number, wideWidth: number, optimizers: Optimizers | undefined): OptimizedColumns[] {
  if (!optimizers) return [];
  const { sparse, wide } = optimizers;
  if (wideWidth === 0 || isDeepStrictEqual(sparse, wide)) return [{ from: 0, to: dim + wideWidth, optimizer: sparse }];
  return [
    { from: 0, to: dim, optimizer: sparse },
    { from: dim, to: dim + wideWidth, optimizer: wide },
  ];
}

/** Groups that share a `memory_mb` divide it by the memory that one example's embeddings take in each. */
export function planGroups(
  { features, wideWidth }: PoolingSpec,
  tables: readonly TableSettings[],
  optimizers: Optimizers | undefined,
  ranks: number,
): GroupPlan[] {
  const alike = new Map<string, { use: TableUse; tables: TableSettings[] }>();
  for (const table of tables) {
    const use = features.find((feature) => feature.table === table.name) as TableUse;
    const isReplicated = table.replicate && ranks > 1;
    const { bf16, hugePages, wallClock, disk, startsAtZero } = table;
    const key = JSON.stringify([use.dim, use.counts, bf16, hugePages, wallClock, disk, startsAtZero, isReplicated]);
    alike.set(key, { use, tables: [...(alike.get(key)?.tables ?? []), table] });
  }
  const groups = [...alike.values()].map(({ use, tables }) => {
    const plan = use.counts
      ? { tables, width: (1 + FOLDS) * use.dim, parts: [] }
      : { tables, width: use.dim + wideWidth, parts: optimizedColumns(use.dim, wideWidth, optimizers) };
    const featureCount = features.filter((feature) => tables.some(({ name }) => name === feature.table)).length;
    const bytes = featureCount * cachedEmbeddingBytes(embeddingShape(plan));
    return { plan, bytes, budgetKey: tables[0].disk?.budgetKey };
  });
  return groups.map(({ plan, bytes, budgetKey }) => {
    const sharing = groups.filter((other) => other.budgetKey === budgetKey);
    return { ...plan, budgetShare: bytes / sum(sharing.map((other) => other.bytes)) };
  });
}
