// Runs what the manual tells people to run.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, cpSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { evaluate, predict, synth } from "../../dist/index.js";
import { GENERATED } from "../../scripts/generate.js";
import { CLI, scratch } from "../support/run.js";
import { V8_FLAGS } from "../support/v8-flags.js";

const execute = promisify(execFile);
const inRoot = (name) => fileURLToPath(new URL(`../../${name}`, import.meta.url));
const read = (name) => readFileSync(inRoot(name), "utf8");

/** Starts a server on a free port, and not on the default one, which may be taken. Returns its host and port. */
async function startServer(command, options) {
  const server = spawn("bash", ["-c", `exec ${command} --port 0 --json`], {
    ...options,
    stdio: ["ignore", "pipe", "inherit"],
  });
  const ended = once(server, "close");
  onTestFinished(() => server.kill() && ended);
  const [line] = await Promise.race([once(server.stdout, "data"), ended]);
  return new URL(JSON.parse(line).url).host;
}

/**
 * Runs a page's shell blocks in order, but for the lines that install or test, and the demo, which has a test of its own.
 * Gives the last one's output. Where a run chooses its settings, it does so with the least effort and in few steps, or
 * that would take most of the time.
 */
async function runPage(page) {
  const { folder, file } = scratch();
  chmodSync(
    file(
      "bin/npx",
      `#!/bin/sh\n[ "$1" = recloom ] && shift && exec "${process.execPath}" ${V8_FLAGS.join(" ")} "${CLI}" "$@"\n`,
    ),
    0o755,
  );
  const options = { cwd: folder, env: { ...process.env, PATH: `${file("bin")}:${process.env.PATH}`, no_proxy: "*" } };
  let [host, output] = [];
  for (const [, block] of read(page).matchAll(/^```sh\n(.*?)^```/gms)) {
    const [commands, serve] = block
      .replace(/^npm .*\n/gm, "")
      .replace(/^npx recloom train(?!.*( -c |--resume))/gm, "$& --set train.effort=quick --set train.batch_size=256")
      .replace(/^npx recloom (train|eval|predict|recommend)/gm, "$& --threads 1")
      .split(/^(npx recloom serve [^#\n]*)/m);
    if (commands.includes("curl")) expect(host).toBeDefined();
    const { stdout } = await execute("bash", ["--norc", "-euc", commands.replaceAll("localhost:8501", host)], options);
    output = stdout || output;
    if (serve) host = await startServer(serve, options);
  }
  return { output, file };
}

// The true probabilities of the README's rows reach an AUC of about 0.78.
test.each([
  ["README.md", {}, 0.7],
  ["docs/tutorial.md", { tables: true }, 0.63],
])(
  "the commands of %s lead to a score over HTTP",
  { tags: ["slow"], timeout: 600_000 },
  async (page, { tables }, leastAuc) => {
    const { output, file } = await runPage(page);
    const model = file(/^npx recloom serve (\S+)/m.exec(read(page))[1]);
    const { instances } = JSON.parse(/-d '(.*)'/.exec(read(page))[1]);
    await synth(file("unseen"), { rows: 5000, seed: 9, tables });
    // A request may leave columns out, but rows to predict must name them all.
    const rows = instances.map((instance) => ({ site: null, device: null, tags: null, views: null, ...instance }));
    const expected = [];
    for await (const { probabilities } of predict(model, rows)) expected.push(...probabilities.get("click"));
    expect(JSON.parse(output).predictions).toEqual(expected.map((score) => expect.closeTo(score, 6)));
    expect((await evaluate(model, file(tables ? "unseen/events.csv" : "unseen"))).auc).toBeGreaterThan(leastAuc);
  },
);

const figures = (text, pattern) => [...text.matchAll(pattern)].map(([, figure]) => Number(figure));

/** For each example, a check that what it prints shows a model that has learned. */
const EXAMPLE_CHECKS = {
  "custom-model.ts": (output) => {
    expect(figures(output, /held-out rows: (.*)/g)[0]).toBeGreaterThan(0.66);
    expect(output).toMatch(/^\{"predictions":\[0\.\d+\]\}$/m);
  },
  "own-table.js": (output) => {
    const errors = figures(output, /error (.*)/g);
    expect(errors.at(-1)).toBeLessThan(errors[0] / 5);
  },
  "rows-from-a-program.js": (output) => {
    const [predicted, actual] = [figures(output, /predicted (.*),/g), figures(output, /true (.*)/g)];
    expect(predicted).toHaveLength(3);
    for (const [item, probability] of predicted.entries())
      expect(Math.abs(probability - actual[item])).toBeLessThan(0.15);
  },
  "train-and-score.js": (output) => {
    expect(figures(output, /AUC (.*)/g).at(-1)).toBeGreaterThan(0.7);
    expect(output).toMatch(/^u\d+ clicks with probability 0\.\d+$/m);
  },
};

test.each(readdirSync(inRoot("examples")).filter((name) => /\.[jt]s$/.test(name)))(
  "examples/%s runs",
  { tags: ["slow"] },
  async (name) => {
    const { folder, file } = scratch();
    file("package.json", '{ "type": "module" }');
    mkdirSync(file("node_modules"));
    symlinkSync(inRoot(""), file("node_modules/recloom"));
    cpSync(inRoot(`examples/${name}`), file(name));
    if (name.endsWith(".ts"))
      await execute(inRoot("node_modules/.bin/tsc"), ["--strict", "--module", "nodenext", name], { cwd: folder });
    const { stdout } = await execute(process.execPath, [...V8_FLAGS, name.replace(/ts$/, "js")], {
      cwd: folder,
      env: { ...process.env, TMPDIR: folder },
    });
    EXAMPLE_CHECKS[name](stdout);
    expect(stdout).not.toMatch(/NaN|undefined|null/);
  },
);

test.each(Object.keys(GENERATED))("%s is what `npm run generate` writes", (path) => {
  expect(read(path)).toBe(GENERATED[path]());
});

test("every link in the manual leads to a file, and to a heading in it", () => {
  const pages = ["README.md", "CONTRIBUTING.md", ...readdirSync(inRoot("docs")).map((name) => `docs/${name}`)];
  const anchorsOf = (page) =>
    [...read(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const broken = pages
    .filter((page) => page.endsWith(".md"))
    .flatMap((page) =>
      [
        ...read(page)
          .replace(/```.*?```|`.*?`/gs, "")
          .matchAll(/]\((?!https?:)([^)#]*)#?([^)]*)\)/g),
      ].flatMap(([link, path, anchor]) => {
        const target = path ? join(dirname(page), path) : page;
        return existsSync(inRoot(target)) && (!anchor || anchorsOf(target).includes(anchor))
          ? []
          : [`${page}: ${link}`];
      }),
    );
  expect(broken).toEqual([]);
});
