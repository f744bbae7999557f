// Installs recloom in empty folders, as its users do, and tries it there. Arguments choose among the ways:
//   tarball  from `npm pack`, with no compiler
//   git      from this repository's last commit, by a git URL
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

const root = fileURLToPath(new URL("..", import.meta.url));
const ADDON = `build/recloom-${process.platform}-${process.arch}.node`;
const SHIPPED =
  /^(dist\/.*\.(js|d\.ts)|native\/.*\.(cc|h)|assets\/[^/]+|docs\/[^/]+|scripts\/build-\w+\.js|[A-Z]+(\.md)?|(package|config\.schema)\.json)$/;
const PROGRAM = `import { type TrainResult, train } from "recloom";

const result: TrainResult = await train({ data: { train: "clicks.csv" }, train: { epochs: 1 } }, { out: "typed" });
console.log(result.steps.toFixed());
// @ts-expect-error: were the types missing, anything would pass.
export const wrong = () => train({ model: { type: "no such model" } });
`;

// What npm or a developer has set for this checkout must not reach the other folders.
const plainEnv = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^(RECLOOM_|npm_(package|lifecycle|config_local_prefix))/.test(name)),
);

function run(cwd, [program, ...args], env) {
  const options = { cwd, env: { ...plainEnv, ...env }, encoding: "utf8", stdio: ["ignore", "pipe", "inherit"] };
  return execFileSync(program, args, options);
}

function pack(folder) {
  const tarball = join(
    folder,
    run(root, ["npm", "pack", "--silent", "--pack-destination", folder]).trim().split("\n").at(-1),
  );
  const files = run(folder, ["tar", "tzf", tarball])
    .trim()
    .split("\n")
    .map((path) => path.replace("package/", ""));
  assert.deepEqual(files.filter((path) => !SHIPPED.test(path)).sort(), [ADDON, `${ADDON}.sources`]);
  return tarball;
}

function tryInstalled(folder, source, env) {
  mkdirSync(folder);
  writeFileSync(join(folder, "package.json"), '{ "private": true, "type": "module" }');
  run(folder, ["npm", "install", "--no-audit", "--no-fund", "--prefer-offline", "--engine-strict", source], env);
  const recloom = (...args) => run(folder, ["npx", "--no", "--", "recloom", ...args, "--quiet"]);
  const demo = JSON.parse(recloom("demo", "--out", "run", "--json"));
  assert.notEqual(demo.kernels, "typescript");
  assert.ok(demo.eval.auc > 0.7, `the demo's AUC is ${demo.eval.auc}`);
  assert.match(readFileSync(join(folder, "run/report.html"), "utf8"), /ROC curve/);

  recloom("synth", "--out", "clicks.csv", "--rows", "2000");
  writeFileSync(join(folder, "use.ts"), PROGRAM);
  run(folder, [join(root, "node_modules/.bin/tsc"), "--strict", "--module", "nodenext", "use.ts"]);
  assert.ok(Number(run(folder, [process.execPath, "use.js"])) > 0);
  return demo.kernels;
}

const WAYS = {
  tarball: (folder) => tryInstalled(join(folder, "app"), pack(folder), { CXX: "false", MPICXX: "no-mpi" }),
  git: (folder) => tryInstalled(join(folder, "app"), `git+${pathToFileURL(root).href.replace(/\/$/, "")}`),
};

for (const way of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(WAYS)) {
  assert.ok(Object.hasOwn(WAYS, way), `choose from ${Object.keys(WAYS).join(", ")}`);
  const folder = mkdtempSync(join(tmpdir(), "recloom-package-"));
  try {
    console.log(
      `Installed by ${way} on Node ${process.versions.node}: the demo ran on ${WAYS[way](folder)} kernels, and the types hold.`,
    );
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
