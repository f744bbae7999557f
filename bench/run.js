// Usage: npm run bench [-- SECTION...]. Prints a Markdown table, and exits with 1 if a target is missed.
import { existsSync, mkdirSync, readdirSync } from "node:fs";
import { cpus } from "node:os";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";
import { loadKernels } from "../dist/native/load.js";
import { execute } from "./support.js";

const [shared, folder] = ["../../shared", "../.bench"].map((path) => fileURLToPath(new URL(path, import.meta.url)));

function refuse(message) {
  console.error(message);
  process.exit(2);
}

/** A Python of conda-forge's, installed on first use, unless `variable` names one. */
async function findPython(name, variable, packages) {
  const python = process.env[variable] ?? join(folder, name, "bin/python");
  if (process.env[variable] || existsSync(python)) return python;
  console.error(`Installing ${packages.join(", ")} from conda-forge into .bench/${name}.`);
  const create = ["create", "-q", "-y", "-p", join(folder, name), "-c", "conda-forge", "python=3.12", ...packages];
  await execute("micromamba", create).catch((error) =>
    refuse(`${error.message}\nInstall micromamba, or set ${variable} to a Python with those packages.`),
  );
  return python;
}

const sections = readdirSync(new URL("sections", import.meta.url)).map((file) => basename(file, ".js"));
const chosen = process.argv.length > 2 ? process.argv.slice(2) : sections;
if (!chosen.every((name) => sections.includes(name))) refuse(`The sections are ${sections.join(", ")}.`);
if (!existsSync(shared)) refuse("The benchmarks need the workloads, the baseline and the data in ../shared.");
mkdirSync(folder, { recursive: true });
const context = {
  shared,
  folder,
  torch: () => findPython("torch", "RECLOOM_BENCH_TORCH", ["pytorch-cpu", "pandas", "scikit-learn"]),
  tensorflow: () => findPython("tensorflow", "RECLOOM_PYTHON", ["tensorflow-cpu"]),
  vowpalWabbit: () => findPython("vw", "RECLOOM_BENCH_VW", ["vowpalwabbit", "setuptools<80"]),
};
const { name, threads } = loadKernels();

console.log(`${cpus()[0].model}, ${threads} threads, ${name} kernels, Node ${process.versions.node}\n`);
console.log("| Measure | Result | Target |\n| --- | --- | --- |");
for (const section of chosen) {
  const figures = (await import(`./sections/${section}.js`)).measure(context);
  for await (const { measure, value, target = "", met = true } of figures) {
    console.log(`| ${measure} | ${value} | ${target}${met ? "" : " (missed)"} |`);
    if (!met) process.exitCode = 1;
  }
}
