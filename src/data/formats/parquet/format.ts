// Parquet. A block is a row group.
import { sum } from "../../../base/arrays.js";
import { quote } from "../../../base/words.js";
import { columnarFormat } from "../columnar/format.js";
import type { RowGroup } from "../columnar/page.js";
import { damage, openParquet, type ParquetFile } from "./footer.js";
import { ColumnPages } from "./pages.js";

function rowGroup(file: ParquetFile, block: number): RowGroup {
  const group = file.groups[block];
  return {
    firstRow: group.firstRow,
    rows: group.rows,
    bytes: sum(group.chunks.map(({ bytes }) => bytes)),
    openColumn: (column) => new ColumnPages(file, group, column),
    explain: (column, error) =>
      damage(`${file.name}, row group ${block + 1}, column ${quote(file.columns[column])}`, error),
  };
}

export const parquetFormat = columnarFormat(async ({ source }) => openParquet(source), rowGroup);
