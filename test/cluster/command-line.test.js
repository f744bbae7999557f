import { existsSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { stringify } from "smol-toml";
import { expect, test, vi } from "vitest";
import { usableCpus } from "../../dist/base/machine.js";
import { clicks, plainConfig } from "../checkpoint/clicks.js";
import { fit, listed, scores, workspace } from "../checkpoint/support.js";
import { CLI, recloom } from "../support/run.js";
import { V8_FLAGS } from "../support/v8-flags.js";
import { onRanks, startLauncher } from "./support.js";

const NODE = [process.execPath, ...V8_FLAGS];
const messagesOf = (stderr) => stderr.split("\n").filter((line) => line.startsWith("recloom"));

/** Two ranks, each with launcher flags and a command line of its own. */
function apart(context, ...ranks) {
  const words = ranks.map(({ flags = [], args }) => ["-n", "1", ...flags, ...NODE, CLI, ...args]);
  return startLauncher(context, [...words[0], ":", ...words[1]]).done;
}

test("under a launcher without the binding, or with one for another MPI, nothing is trained", {
  tags: ["slow"],
}, async (context) => {
  const { data, out } = workspace(50);
  const args = ["train", data, "--label", "label", "--out", out];
  const unbuilt = await onRanks(context, 2, [CLI, ...args], { RECLOOM_MPI_ADDON: `${out}.node` });
  expect(unbuilt.code).toBe(2);
  expect(messagesOf(unbuilt.stderr)[0]).toMatch(
    /one of 2 ranks, but the MPI binding is not built; .* `npx recloom build`/,
  );
  const foreign = await recloom(args, { env: { SLURM_PROCID: "0", SLURM_STEP_NUM_TASKS: "4" } });
  expect(foreign.code).toBe(2);
  expect(foreign.stderr).toMatch(/started 4 ranks, but .*, sees 1; .*MPICXX=/);
  expect(existsSync(out)).toBe(false);
});

test("in the shell of srun --pty, a command is told how to run alone, and then does", { tags: ["slow"] }, async () => {
  const { data, out, configFile } = workspace(50);
  const args = ["train", "-c", configFile(plainConfig(data)), "--out", out, "--threads", "1"];
  const env = { SLURM_PROCID: "0", SLURM_STEP_NUM_TASKS: "4", SLURM_PTY_PORT: "1", RECLOOM_MPI_ADDON: "absent.node" };
  const { code, stderr } = await recloom(args, { env });
  expect([code, stderr]).toEqual([2, expect.stringMatching(/^Warning: .* of 4.*RECLOOM_ALONE=1.*\n.*RECLOOM_ALONE=1/)]);
  const alone = await recloom(args, { env: { ...env, RECLOOM_ALONE: "1" } });
  expect([alone.code, alone.stderr.includes("rank"), listed(out)]).toEqual([0, false, ["model.ckpt-3"]]);
});

test("only rank 0 prints help and usage errors, unless the error is another rank's alone", async () => {
  const on = (rank, args, env) => recloom(args, { env: { PMI_RANK: String(rank), PMI_SIZE: "2", ...env } });
  const [help, quiet, first, flag, unbuilt] = await Promise.all([
    on(0, ["train", "--help"]),
    on(1, ["train", "--help"]),
    on(0, ["train", "--nonsense"]),
    on(1, ["train", "--nonsense"]),
    on(1, ["train", "rows.csv"], { RECLOOM_MPI_ADDON: "absent.node" }),
  ]);
  expect([help.stdout, quiet.stdout, quiet.code]).toEqual([expect.stringContaining("--resume"), "", 0]);
  expect([first.code, flag.code, flag.stderr]).toEqual([2, 2, `recloom: rank 1: ${first.stderr}`]);
  expect([unbuilt.code, unbuilt.stderr]).toEqual([2, expect.stringMatching(/^recloom: rank 1: .*is not built/)]);
});

test("ranks with other configs or other folders are refused, and so is standard input", {
  tags: ["slow"],
}, async (context) => {
  const { data, file, configFile } = workspace(50);
  const args = ["train", "-c", configFile(plainConfig(data, { train: { epochs: 1 } })), "--out", "run"];
  const [one, other] = ["one", "other"].map((name) => ["-wdir", mkdirSync(file(name), { recursive: true })]);
  const refusals = [
    await apart(context, { flags: one, args }, { flags: one, args: [...args, "--set", "train.batch_size=21"] }),
    await apart(context, { flags: one, args }, { flags: other, args }),
    await onRanks(context, 2, [CLI, "train", "-", "--out", file("one/run")]),
  ];
  expect(refusals.map(({ code, stderr }) => [code, ...messagesOf(stderr)])).toEqual([
    [2, expect.stringMatching(/the ranks differ: train.batch_size is 20 on rank 0, but 21 on rank 1/)],
    [2, expect.stringMatching(/rank 1 on .* does not see rank 0's run; give --out a folder that all machines share/)],
    [2, expect.stringMatching(/standard input is a stream, which 2 ranks cannot share/)],
  ]);
  expect([...readdirSync(file("one")), ...readdirSync(file("other"))]).toEqual([]);
});

test("one rank's bad row or full disk ends all, with its message, and leaves no lock or half a checkpoint", {
  tags: ["slow"],
}, async (context) => {
  const { data, file, configFile, out } = workspace(400, { users: 1e6 });
  const bad = file("bad.csv", clicks(400).replace(/\n.(?=.*,1700000315,)/, "\n?"));
  const settings = { data: { shuffle_rows: 0 }, train: { epochs: 1 }, model: { embedding_dim: 256, hidden: [1] } };
  const args = ["train", "-c", configFile(plainConfig(data, settings)), "--out", out];
  const badRow = await onRanks(context, 2, [CLI, ...args, bad]);
  expect([badRow.code, ...messagesOf(badRow.stderr)]).toEqual([
    2,
    expect.stringMatching(/rank 1: .*bad.csv, line 317/),
  ]);

  // The limit is set as the reader thread starts, by when MPI has made its own files.
  const limit = `import { execFileSync } from "node:child_process";
    process.on("SIGXFSZ", () => {});
    if ((process.env.OMPI_COMM_WORLD_RANK ?? process.env.PMI_RANK) === "1")
      process.once("worker", () => execFileSync("prlimit", ["--pid", String(process.pid), "--fsize=100000"]));`;
  const full = await onRanks(context, 2, ["--import", file("limit.mjs", limit), CLI, ...args]);
  expect([full.code, ...messagesOf(full.stderr)]).toEqual([1, expect.stringMatching(/rank 1: .*the disk is full/)]);
  const left = existsSync(out) ? readdirSync(out) : [];
  expect(left.filter((name) => /^(\.|model|checkpoint)/.test(name))).toEqual([]);
});

test("clocks and a signal make all ranks save, and after a rank is killed the same command goes on", {
  tags: ["slow"],
}, async (context) => {
  const { data, file, out } = workspace(400);
  const endless = plainConfig(data, { train: { steps: 1e9 }, checkpoint: { every_secs: 0.2 } });
  const args = [CLI, "train", "-c", file("config.toml", stringify(endless)), "--out", out, "--resume", "--json"];
  const note = `import { writeFileSync } from "node:fs";
    const rank = process.env.OMPI_COMM_WORLD_RANK ?? process.env.PMI_RANK;
    writeFileSync(${JSON.stringify(file("pid-"))} + rank, String(process.pid));`;
  const runUntilSaved = async (end) => {
    const launcher = startLauncher(context, ["-n", "2", ...NODE, "--import", file("note.mjs", note), ...args]);
    await vi.waitFor(() => expect(launcher.output.stderr).toContain("Saved "), { timeout: 100_000 });
    end(launcher, Number(readFileSync(file("pid-1"), "utf8")));
    return launcher.done;
  };

  const killed = await runUntilSaved((_, rank) => process.kill(rank, "SIGKILL"));
  expect(killed.code).not.toBe(0);
  const signals = [(launcher) => launcher.kill("SIGUSR1"), (_, rank) => process.kill(rank, "SIGUSR1")];
  for (const signal of signals) {
    const last = listed(out).at(-1);
    const { code, stdout, stderr } = await runUntilSaved(signal);
    expect(code, stderr).toBe(0);
    expect(stderr.match(/Resuming from .*/g)).toEqual([expect.stringContaining(`${last},`)]);
    const result = JSON.parse(stdout);
    expect(result).toMatchObject({ ranks: 2, stopped: true });
    expect(listed(out).at(-1)).toBe(`model.ckpt-${result.steps}`);
  }
});

test("a lone rank takes all the CPUs, though its launcher bound it to one", async (context) => {
  const { data, configFile, out } = workspace(50);
  const args = ["train", "-c", configFile(plainConfig(data, { train: { epochs: 1 } })), "--out", out, "--json"];
  const { stdout } = await startLauncher(context, ["--bind-to", "core", "-n", "1", ...NODE, CLI, ...args]).done;
  expect(JSON.parse(stdout)).toMatchObject({ ranks: 1, threads: usableCpus() });
});

test("predict writes one file in the input's order, and a command for one process runs once", {
  tags: ["slow"],
}, async (context) => {
  const { data, file, out } = workspace(100);
  await fit(plainConfig(data, { train: { epochs: 1 } }), out);
  const rows = file("rows.csv", clicks(5000, { seed: 3, firstTime: 0 }));
  const { code, stdout } = await onRanks(context, 2, [CLI, "predict", out, rows, "--keep", "time"]);
  const [header, ...lines] = stdout
    .trimEnd()
    .split("\n")
    .map((line) => line.split(","));
  const column = (name) => lines.map((cells) => Number(cells[header.indexOf(name)]));
  expect(code).toBe(0);
  expect(column("time")).toEqual([...Array(5000).keys()]);
  expect(column("label")).toEqual((await scores(out, rows)).map((value) => expect.closeTo(value, 5)));

  const synth = await onRanks(context, 2, [CLI, "synth", "--rows", "3"]);
  expect([synth.code, synth.stdout.trimEnd().split("\n").length]).toEqual([0, 4]);
});
