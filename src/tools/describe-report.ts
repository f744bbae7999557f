// What `inspect` found, as lines for a person.

import { stringify } from "smol-toml";
import { toList } from "../base/arrays.js";
import { count, formatBytes, listOf } from "../base/words.js";
import { alignColumns, describeTables } from "../train/describe.js";
import type { ModelReport } from "./inspect.js";
import type { DataReport } from "./inspect-data.js";

function describeData({ format, files, bytes, estimated_rows, sampled_rows, columns, config }: DataReport): string[] {
  const size =
    estimated_rows === null
      ? "a stream"
      : `${count(files, "file")}, ${formatBytes(bytes)}, about ${count(estimated_rows, "row")}`;
  const rows = columns.map(({ name, type, distinct, missing }) => [
    listOf([name]),
    type,
    String(distinct),
    String(missing),
  ]);
  return [
    `Data in ${format} format: ${size}. In a sample of ${count(sampled_rows, "row")}:`,
    ...alignColumns([["column", "type", "distinct", "missing"], ...rows]),
    "",
    "# The same as a config, to edit and pass to recloom train with -c:",
    stringify(config).trimEnd(),
  ];
}

function describeModel(report: ModelReport): string[] {
  const { checkpoint, format_version, step, rows, config, best, tables, checkpoints, verified_files } = report;
  const model = config
    ? `${config.model?.type} for ${listOf(toList(config.data?.label))}, trained on ${count(rows ?? 0, "row")}`
    : "chosen tables and layers, for a warm start";
  return [
    `${checkpoint}: step ${step}, format version ${format_version}; ${model}.`,
    ...(best
      ? [
          `Best evaluation: ${best.metric === "auc" ? "AUC" : "log loss"} ${best.value.toFixed(4)}, at step ${best.step}.`,
        ]
      : []),
    ...(tables.length > 0 ? describeTables(tables) : []),
    ...(checkpoints.length > 0
      ? alignColumns([
          ["checkpoint", "type", "step"],
          ...checkpoints.map((one) => [one.name, one.type, String(one.step)]),
        ])
      : []),
    ...(verified_files > 0 ? [`All ${count(verified_files, "file")} match their checksums.`] : []),
  ];
}

export function describeReport(report: ModelReport | DataReport): string[] {
  return report.kind === "data" ? describeData(report) : describeModel(report);
}
