// Runs what the manual tells people to run.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, cpSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { GENERATED } from "../../scripts/generate.js";
import { CLI, scratch } from "../support/run.js";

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

/** Runs a page's shell blocks in order, but for the lines that install or test. Returns the last one's output. */
async function runPage(page) {
  const { folder, file } = scratch();
  chmodSync(
    file("bin/npx", `#!/bin/sh\n[ "$1" = recloom ] && shift && exec "${process.execPath}" "${CLI}" "$@"\n`),
    0o755,
  );
  const options = { cwd: folder, env: { ...process.env, PATH: `${file("bin")}:${process.env.PATH}`, no_proxy: "*" } };
  let [host, output] = [];
  for (const [, block] of read(page).matchAll(/^```sh\n(.*?)^```/gms)) {
    const [commands, serve] = block
      .replaceAll("npm ci && ", "")
      .replace(/^npm .*\n/gm, "")
      .split(/^(npx recloom serve [^#\n]*)/m);
    if (commands.includes("curl")) expect(host).toBeDefined();
    const { stdout } = await execute("bash", ["-euc", commands.replaceAll("localhost:8501", host)], options);
    output = stdout || output;
    if (serve) host = await startServer(serve, options);
  }
  return output;
}

test.each(["README.md", "docs/tutorial.md"])(
  "the commands of %s lead to a score over HTTP",
  { timeout: 600_000 },
  async (page) => {
    const [score] = JSON.parse(await runPage(page)).predictions;
    expect(score).toBeGreaterThan(0);
    expect(score).toBeLessThan(1);
  },
);

test.each(readdirSync(inRoot("examples")).filter((name) => /\.[jt]s$/.test(name)))("examples/%s runs", async (name) => {
  const { folder, file } = scratch();
  file("package.json", '{ "type": "module" }');
  mkdirSync(file("node_modules"));
  symlinkSync(inRoot(""), file("node_modules/recloom"));
  cpSync(inRoot(`examples/${name}`), file(name));
  if (name.endsWith(".ts"))
    await execute(inRoot("node_modules/.bin/tsc"), ["--strict", "--module", "nodenext", name], { cwd: folder });
  const { stdout } = await execute(process.execPath, [name.replace(/ts$/, "js")], {
    cwd: folder,
    env: { ...process.env, TMPDIR: folder },
  });
  expect(stdout).toMatch(/\d\.\d/);
  expect(stdout).not.toMatch(/NaN|undefined|null/);
});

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
