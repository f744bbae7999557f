import { ArrayPages, type Pages } from "../pages.js";
import * as bags from "./bags.js";
import * as index from "./id-index.js";
import * as rows from "./rows.js";

/** The kernels of embedding tables. They take only pages that the same back end made. */
export interface TableKernels {
  createPages(hugePages: boolean): Pages;

  dedupe(args: bags.DedupeArgs): void;
  pool(args: bags.PoolArgs): void;
  unpool(args: bags.UnpoolArgs): void;

  observe(args: index.ObserveArgs): void;
  pickAbsent(args: index.PickAbsentArgs): number;
  findPlaces(args: index.PlacesArgs): void;
  setPlaces(args: index.PlacesArgs): void;
  putEntries(args: index.PutEntriesArgs): number;
  selectEntries(args: index.SelectEntriesArgs): number;
  copyColumn(args: index.CopyColumnArgs): void;

  initRows(args: rows.InitRowsArgs): void;
  gatherRows(args: rows.GatherRowsArgs): void;
  updateRows(args: rows.UpdateRowsArgs): void;
  readRecords(args: rows.CopyRecordsArgs): void;
  writeRecords(args: rows.CopyRecordsArgs): void;
}

export const referenceTableKernels: TableKernels = {
  createPages: () => new ArrayPages(),
  dedupe: bags.dedupe,
  pool: bags.pool,
  unpool: bags.unpool,
  observe: index.observe,
  pickAbsent: index.pickAbsent,
  findPlaces: index.findPlaces,
  setPlaces: index.setPlaces,
  putEntries: index.putEntries,
  selectEntries: index.selectEntries,
  copyColumn: index.copyColumn,
  initRows: rows.initRows,
  gatherRows: rows.gatherRows,
  updateRows: rows.updateRows,
  readRecords: rows.readRecords,
  writeRecords: rows.writeRecords,
};
