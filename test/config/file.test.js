import { expect, test } from "vitest";
import { readConfig } from "../../dist/compat/config-file.js";
import { refusal, saved } from "../data/support.js";
import { scratch } from "../support/run.js";

const load = (content) => readConfig(saved(content, "config.toml"));
const TEXT = '# Clicks\n[data]\nlabel = "cliqué"\n\n[model]\nhidden = [8, 4]\n';

test.each([
  ["UTF-8", TEXT],
  ["a byte-order mark and CRLF", `\ufeff${TEXT.replaceAll("\n", "\r\n")}`],
  ["UTF-16", Buffer.from(`\ufeff${TEXT}`, "utf16le")],
  ["Windows-1252", Buffer.from(TEXT, "latin1")],
])("a config saved with %s is read", async (_, content) => {
  expect(await load(content)).toEqual({ data: { label: "cliqué" }, model: { hidden: [8, 4] } });
});

test.each([
  ["[train]\nseed = 1\n  batchsize = 2", 'line 3, column 3: unknown key train.batchsize; did you mean "batch_size"?'],
  ["\n[modle]\ntype = 1", 'line 2, column 1: unknown key modle; did you mean "model"?'],
  ["epochs = 2", "line 1, column 1: unknown key epochs; did you mean train.epochs?"],
  ["[train]\nlr = 0.1", "line 2, column 1: unknown key train.lr; did you mean optimizer.dense.lr?"],
  ['[features."a.b"]\ndims = 2', 'line 2, column 1: unknown key features."a.b".dims; did you mean "dim"?'],
  ["[features.__proto__]\ndims = 2", "line 2, column 1: unknown key features.__proto__.dims"],
  ["[__proto__]\nx = 1", "line 1, column 1: unknown key __proto__"],
  ['[checkpoint.warm_start]\nfrom = "a"\ntabels = []', 'did you mean "tables"?'],
  ['[model]\ntype = "dlmr"', 'line 2, column 1: model.type is "dlmr"; did you mean "dlrm"?'],
  ["[train]\nbatch_size = 0", "line 2, column 1: train.batch_size is 0; expected number to be >=1"],
  ["[model]\nhidden = 8", "model.hidden is 8; expected a list"],
  ["[optimizer.dense]\nlr = nan", "line 2, column 1: optimizer.dense.lr is NaN"],
  ["[model]\ntype = dlrm", "line 2, column 8"],
  ["[model]\ntype = “dlrm”", "curly quotes"],
  ['[model]\ntype =\u00a0"dlrm"', "no-break"],
  ['[data]\ntrain = "C:\\data"', "single quotes"],
])("%j is refused", async (content, message) => {
  const refused = await refusal(load(content));
  expect(refused).toContain("config.toml, line");
  expect(refused).toContain(message);
});

test("a feature named __proto__ keeps its settings", async () => {
  const { features } = await load('[features.__proto__]\ntype = "ignore"');
  expect(Object.entries(features)).toEqual([["__proto__", { type: "ignore" }]]);
});

test.each([
  ["size", "#".repeat(4 * 2 ** 20 + 1), /over 4 MiB/],
  ["nested lists", `x = ${"[".repeat(100_000)}`, /line 1, .*nested/],
  ["nested keys", `[train.seed${".a".repeat(20_000)}]`, /line 1, .*nested deeper than the limit of 16/],
])("a config past the limit of %s is refused", async (_, content, message) => {
  expect(await refusal(load(content))).toMatch(message);
});

test("a missing config is refused", async () => {
  expect(await refusal(readConfig(scratch().file("absent.toml")))).toMatch(/absent\.toml: there is no such file/);
});
