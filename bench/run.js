// Usage: npm run bench [-- SECTION...]. Prints a Markdown table, and exits with 1 if a target is missed.
import { existsSync, mkdirSync } from "node:fs";
import { cpus } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { loadKernels } from "../dist/kernels/load.js";
import { benchCheckpoint } from "./checkpoint.js";
import { benchDiskTier } from "./disk-tier.js";
import { benchPrecision } from "./precision.js";
import { benchReading } from "./reading.js";
import { execute } from "./support.js";
import { benchTables } from "./table.js";
import { benchTraining } from "./training.js";

const SECTIONS = {
  training: benchTraining,
  reading: benchReading,
  tables: benchTables,
  "disk-tier": benchDiskTier,
  precision: benchPrecision,
  checkpoint: benchCheckpoint,
};
const [shared, folder] = ["../../shared", "../.bench"].map((path) => fileURLToPath(new URL(path, import.meta.url)));

function refuse(message) {
  console.error(message);
  process.exit(2);
}

async function findPython() {
  const python = process.env.RECLOOM_BENCH_PYTHON ?? join(folder, "torch/bin/python");
  if (process.env.RECLOOM_BENCH_PYTHON || existsSync(python)) return python;
  console.error("Installing PyTorch from conda-forge into .bench/torch.");
  const packages = ["python=3.12", "pytorch-cpu", "pandas", "scikit-learn"];
  await execute("micromamba", [
    "create",
    "-q",
    "-y",
    "-p",
    join(folder, "torch"),
    "-c",
    "conda-forge",
    ...packages,
  ]).catch((error) =>
    refuse(`${error.message}\nInstall micromamba, or set RECLOOM_BENCH_PYTHON to a Python with torch and pandas.`),
  );
  return python;
}

const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(SECTIONS);
if (!chosen.every((name) => name in SECTIONS)) refuse(`The sections are ${Object.keys(SECTIONS).join(", ")}.`);
if (!existsSync(shared)) refuse("The benchmarks need the workloads, the baseline and the data in ../shared.");
mkdirSync(folder, { recursive: true });
const needsPython = chosen.some((name) => ["training", "reading", "tables"].includes(name));
const context = { shared, folder, python: needsPython ? await findPython() : undefined };
const { name, threads } = loadKernels();

console.log(`${cpus()[0].model}, ${threads} threads, ${name} kernels, Node ${process.versions.node}\n`);
console.log("| Measure | Result | Target |\n| --- | --- | --- |");
for (const section of chosen) {
  for await (const { measure, value, target = "", met = true } of SECTIONS[section](context)) {
    console.log(`| ${measure} | ${value} | ${target}${met ? "" : " (missed)"} |`);
    if (!met) process.exitCode = 1;
  }
}
