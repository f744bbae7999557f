// Runs benchmarks, and prints their figures as a Markdown table. docs/performance.md has the usage.
import { existsSync, mkdirSync, readdirSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { doctor } from "../dist/index.js";
import { execute, inCheckout } from "./support/runs.js";

/** The share of its usual rows and seconds that a section takes, and the most times that it repeats a run. */
const SIZES = {
  full: { scale: 1, maxTurns: Number.POSITIVE_INFINITY },
  short: { scale: 1 / 2, maxTurns: 5 },
  smoke: { scale: 1 / 32, maxTurns: 1 },
};
const folder = inCheckout(".bench");
const realData = inCheckout("../shared/data");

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

const { cpu, threads, kernels, node } = doctor();

/** PyTorch's usual build has MKL, which on AMD's CPUs multiplies at half the speed that AVX-512 allows. */
function findTorch() {
  const others = ["pandas", "scikit-learn"];
  if (!cpu.includes("AMD") || kernels !== "avx512")
    return findPython("torch", "RECLOOM_BENCH_TORCH", ["pytorch-cpu", ...others]);
  // OpenBLAS may not know the CPU, and would then fall back to AVX2.
  process.env.OPENBLAS_CORETYPE = "SkylakeX";
  const packages = ["pytorch=*=cpu_generic*", "libblas=*=*openblas", ...others];
  return findPython("torch-openblas", "RECLOOM_BENCH_TORCH", packages);
}

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: { size: { type: "string", default: "full" }, against: { type: "string" } },
});
const sections = readdirSync(new URL("sections", import.meta.url)).map((file) => basename(file, ".js"));
if (!positionals.every((name) => sections.includes(name))) refuse(`The sections are ${sections.join(", ")}.`);
if (!Object.hasOwn(SIZES, options.size)) refuse(`The sizes are ${Object.keys(SIZES).join(", ")}.`);
// npm runs a script in the package's folder, and notes where it was called.
const against = options.against && resolve(process.env.INIT_CWD ?? "", options.against);
if (against && !existsSync(join(against, "dist/index.js"))) refuse(`${against} is not built; run \`npm ci\` there.`);

mkdirSync(folder, { recursive: true });
const { scale, maxTurns } = SIZES[options.size];
const context = {
  folder,
  against,
  realData,
  scale,
  maxTurns,
  torch: findTorch,
  torchWithCuda: () => findPython("cuda", "RECLOOM_BENCH_CUDA", ["pytorch-gpu", "pandas", "scikit-learn"]),
  boosters: () => findPython("boosters", "RECLOOM_BENCH_BOOSTERS", ["catboost", "lightgbm", "pandas", "scikit-learn"]),
  // Faiss is built for an MKL before 2026, and does not say so.
  faiss: () => findPython("faiss", "RECLOOM_BENCH_FAISS", ["faiss-cpu", "mkl<2026"]),
  tensorflow: () => findPython("tensorflow", "RECLOOM_PYTHON", ["tensorflow-cpu", "pyarrow"]),
  vowpalWabbit: () => findPython("vw", "RECLOOM_BENCH_VW", ["vowpalwabbit", "setuptools<80"]),
};

console.log(`${cpu}, ${threads} threads, ${kernels} kernels, Node ${node}, ${options.size} size\n`);
console.log("| Section | Measure | Result |\n| --- | --- | --- |");
for (const name of positionals.length > 0 ? positionals : sections) {
  const { measure, needsRealData } = await import(`./sections/${name}.js`);
  const figures =
    needsRealData && !existsSync(realData)
      ? [["Not measured", "it needs the data sets in ../shared/data"]]
      : measure(context);
  for await (const [what, result] of figures) console.log(`| ${name} | ${what} | ${result} |`);
}
