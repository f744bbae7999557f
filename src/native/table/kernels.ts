import { ArrayPages, type Pages } from "../pages.js";
import * as bags from "./bags.js";
import * as blocks from "./blocks.js";
import * as counts from "./counts.js";
import { type DedupeArgs, dedupe } from "./dedupe.js";
import * as diskTier from "./disk-tier.js";
import * as embeddings from "./embeddings.js";
import * as eviction from "./eviction.js";
import * as growth from "./growth.js";
import * as index from "./id-index.js";
import * as pieces from "./pieces.js";

/** The kernels of embedding tables. They take only pages from their own `createPages`. */
export interface TableKernels {
  createPages(hugePages: boolean): Pages;

  dedupe(args: DedupeArgs): number;
  pool(args: bags.PoolArgs): void;
  unpool(args: bags.UnpoolArgs): void;

  observe(args: index.ObserveArgs): number;
  placeNewKeys(args: index.PlaceNewKeysArgs): void;
  findPlaces(args: index.PlacesArgs): void;
  findEntries(args: index.PlacesArgs & { entries: Int32Array }): void;
  setPlaces(args: index.PlacesArgs): void;

  selectEntries(args: pieces.SelectEntriesArgs): number;
  copyColumn(args: pieces.CopyColumnArgs): void;

  countPriorities(args: eviction.CountPrioritiesArgs): void;
  removeEntries(args: eviction.RemoveEntriesArgs): number;

  populate(args: growth.PopulateArgs): void;
  rehash(args: growth.RehashArgs): void;
  putEntries(args: growth.PutEntriesArgs): number;

  initEmbeddings(args: embeddings.InitEmbeddingsArgs): void;
  gatherEmbeddings(args: embeddings.GatherEmbeddingsArgs): void;
  updateEmbeddings(args: embeddings.UpdateEmbeddingsArgs): void;
  readRecords(args: embeddings.CopyRecordsArgs): void;
  writeRecords(args: embeddings.CopyRecordsArgs): void;

  changeHeat(args: diskTier.ChangeHeatArgs): number;
  pickOnDisk(args: diskTier.PickOnDiskArgs): number;

  poolOtherFolds(args: counts.FoldArgs): void;
  addCounts(args: counts.AddCountsArgs): void;

  readCached(args: blocks.ReadCachedArgs): number;
}

export const referenceTableKernels: TableKernels = {
  createPages: () => new ArrayPages(),
  dedupe,
  pool: bags.pool,
  unpool: bags.unpool,
  observe: index.observe,
  placeNewKeys: index.placeNewKeys,
  findPlaces: index.findPlaces,
  findEntries: index.findEntries,
  setPlaces: index.setPlaces,
  selectEntries: pieces.selectEntries,
  copyColumn: pieces.copyColumn,
  countPriorities: eviction.countPriorities,
  removeEntries: eviction.removeEntries,
  populate: growth.populate,
  rehash: growth.rehash,
  putEntries: growth.putEntries,
  initEmbeddings: embeddings.initEmbeddings,
  gatherEmbeddings: embeddings.gatherEmbeddings,
  updateEmbeddings: embeddings.updateEmbeddings,
  readRecords: embeddings.readRecords,
  writeRecords: embeddings.writeRecords,
  changeHeat: diskTier.changeHeat,
  pickOnDisk: diskTier.pickOnDisk,
  poolOtherFolds: counts.poolOtherFolds,
  addCounts: counts.addCounts,
  readCached: blocks.readCached,
};
