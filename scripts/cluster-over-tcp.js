// Trains on four ranks that can reach each other only over TCP, each in a network namespace with a host name of its
// own. It kills one, resumes, and compares the predictions with an unbroken run's, bit for bit.
// Usage, as root on Linux with Open MPI, after a build: node scripts/cluster-over-tcp.js
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { isDeepStrictEqual } from "node:util";
import { stringify } from "smol-toml";
import { inspect, predict } from "../dist/index.js";
import { clicks, config } from "../test/checkpoint/clicks.js";

const CLI = fileURLToPath(new URL("../dist/cli/main.js", import.meta.url));
const ROWS = 80_000;
const PREFIX = `recloom-${process.pid}`;
// The addresses exist only inside the namespaces, which have no link to any other network.
const HOSTS = [1, 2, 3, 4].map((number) => ({ name: `${PREFIX}-${number}`, address: `192.0.2.${number}` }));
/** Stands in for ssh: it takes an address and a command. */
const AGENT = `#!/bin/sh
name="${PREFIX}-\${1##*.}"; shift
exec ip netns exec "$name" unshare --uts sh -c "hostname $name; $*"
`;

const ip = (words) => execFileSync("ip", words.split(" "), { encoding: "utf8" });
const processesIn = ({ name }) => ip(`netns pids ${name}`).split("\n").filter(Boolean).map(Number);
const bytesSentBy = ({ name }) => JSON.parse(ip(`-n ${name} -s -j link show eth0`))[0].stats64.tx.bytes;

const folder = mkdtempSync(join(tmpdir(), "recloom-tcp-"));
const [agent, data, configFile] = ["agent", "clicks.csv", "config.toml"].map((name) => join(folder, name));
const made = [];

function makeNetwork() {
  const hub = { name: `${PREFIX}-switch` };
  for (const space of [hub, ...HOSTS]) {
    ip(`netns add ${space.name}`);
    made.push(space);
  }
  ip(`-n ${hub.name} link add bridge0 up type bridge`);
  for (const [port, { name, address }] of HOSTS.entries()) {
    ip(`-n ${hub.name} link add port${port} up master bridge0 type veth peer name eth0 netns ${name}`);
    ip(`-n ${name} address add ${address}/24 dev eth0`);
    for (const link of ["eth0", "lo"]) ip(`-n ${name} link set ${link} up`);
  }
}

function tidyUp() {
  for (const space of made) {
    for (const pid of processesIn(space)) {
      try {
        process.kill(pid, "SIGKILL");
      } catch {
        // It has just ended by itself.
      }
    }
    ip(`netns delete ${space.name}`);
  }
  rmSync(folder, { recursive: true, force: true });
}

/** Runs the one command that both starts and resumes. `onSave` is called at the first checkpoint. */
async function train(out, onSave) {
  const launch = `mpirun --allow-run-as-root -n 4 --host ${HOSTS.map(({ address }) => address)} --bind-to none`;
  const settings = { plm_rsh_agent: agent, plm_rsh_no_tree_spawn: 1, pml: "ob1", btl: "tcp,self" };
  const words = [
    ...launch.split(" "),
    ...Object.entries(settings).flatMap(([key, value]) => ["--mca", key, value]),
    ...[process.execPath, CLI, "train", "-c", configFile, "--out", out, "--resume", "--threads", "1", "--json"],
  ];
  const child = spawn(agent, [HOSTS[0].address, ...words.map((word) => `'${word}'`)]);
  let [printed, said] = ["", ""];
  child.stdout.on("data", (text) => {
    printed += text;
  });
  child.stderr.on("data", (text) => {
    if (!said.includes("Saved ") && (said + text).includes("Saved ")) onSave?.();
    said += text;
  });
  const [code] = await once(child, "close");
  if ((code === 0) === Boolean(onSave)) throw new Error(`mpirun ended with ${code}:\n${said}`);
  return code === 0 ? JSON.parse(printed) : undefined;
}

async function predictions(run) {
  const parts = [];
  for await (const { probabilities } of predict(run, data)) parts.push(probabilities.get("label"));
  return parts;
}

if (process.getuid() !== 0) throw new Error("making network namespaces needs root");
process.on("exit", tidyUp);
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));
writeFileSync(agent, AGENT, { mode: 0o700 });
writeFileSync(data, clicks(ROWS, { users: 50_000, padding: 40 }));
const changes = {
  data: { shuffle_rows: 5000 },
  train: { epochs: 1, batch_size: 200 },
  checkpoint: { every_steps: 150, delta_every_steps: 50 },
};
writeFileSync(configFile, stringify(config(data, changes, { embedding: { memory_mb: 0.05 } })));
makeNetwork();

const [unbroken, broken] = ["unbroken", "broken"].map((name) => join(folder, name));
const whole = await train(unbroken);
const sent = HOSTS.map((host) => Math.round(bytesSentBy(host) / 2 ** 10));
console.log(`${whole.ranks} ranks took ${whole.steps} steps on ${whole.rows} rows, and sent ${sent.join(", ")} KiB.`);

let killedAt;
await train(broken, () => {
  const isRank = (pid) => readFileSync(`/proc/${pid}/cmdline`, "utf8").startsWith(process.execPath);
  process.kill(processesIn(HOSTS[2]).find(isRank), "SIGKILL");
  killedAt = performance.now();
});
console.log(`Killed rank 2; the run ended ${((performance.now() - killedAt) / 1000).toFixed(1)} s later.`);

const rest = await train(broken);
await inspect(broken, { verify: true });
if (whole.rows !== ROWS || rest.rows === 0 || rest.rows >= ROWS) throw new Error("the run did not go on from its save");
if (!isDeepStrictEqual(await predictions(broken), await predictions(unbroken)))
  throw new Error("the resumed run differs from the unbroken one");
console.log(`Resumed with ${rest.rows} rows left, and ended bit-identical to the unbroken run.`);
