import { execFileSync, spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { nextSteps } from "../../dist/cli/next-steps.js";
import { scratch, start } from "../support/run.js";
import { clicksCsv } from "./support.js";

/** Reports as a command does, on a clock that jumps. */
const COMMAND = `
import { print, reportersOf } from "${new URL("../../dist/cli/output.js", import.meta.url)}";
const { log, onProgress } = reportersOf({ quiet: process.argv[2] === "quiet" });
for (const second of [0, 20]) {
  performance.now = () => 1000 * second;
  onProgress({ task: "Training", done: second, total: 80, unit: "row" });
}
log("Saved.", "progress");
log("Warning.");
print({}, {}, ["Done."]);`;

test.runIf(process.platform === "linux")(
  "on a real terminal: colour, NO_COLOR, --quiet, a dumb terminal, and a later rank",
  () => {
    const script = scratch().file("command.mjs", COMMAND);
    const shown = (env, word = "") =>
      execFileSync("script", ["-qec", `stty cols 80; "$NODE" "$SCRIPT" ${word}`, "/dev/null"], {
        env: { PATH: process.env.PATH, NODE: process.execPath, SCRIPT: script, TERM: "xterm", ...env },
        encoding: "utf8",
      }).replaceAll("\r\n", "\n");
    expect(shown({ LANG: "C.UTF-8" })).toContain("\x1b[36m████");
    expect(shown({ NO_COLOR: "1" })).toMatch(
      /^\rTraining {2}#+-+ {2}25% {2}1 min 0 s left {2}1 rows\/s\r +\rSaved\.\nWarning\.\nDone\.\n$/,
    );
    expect(shown({}, "quiet")).toBe("Warning.\nDone.\n");
    expect(shown({ TERM: "dumb" })).toBe("Training: 25%, 1 min 0 s left, 1 rows/s.\nSaved.\nWarning.\nDone.\n");
    expect(shown({ PMI_RANK: "1", PMI_SIZE: "2" })).toBe("");
  },
);

test("training goes on to its end when nobody reads its output any more", async () => {
  const { file } = scratch();
  const child = start(["train", file("a.csv", clicksCsv(500)), "--out", file("run"), "--set", "train.epochs=1"]);
  child.stdout.destroy();
  child.stderr.destroy();
  expect((await child.done).code).toBe(0);
  expect(existsSync(file("run/report.html"))).toBe(true);
});

test.each(["my run", "it's $HOME; `id` *", "~x", "-x"])("the next commands hold the folder %s as one word", (out) => {
  const line = nextSteps({ out }).find((one) => one.includes("predict"));
  const { stdout } = spawnSync("sh", ["-c", `printf '%s\\n' ${line}`], { encoding: "utf8" });
  const words = stdout.split("\n");
  expect(words[words.indexOf("predict") + 1]).toBe(out.replace(/^-/, "./-"));
});
