import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { promisify } from "node:util";
import { makeCertificate } from "./certificate.js";
import { freePorts } from "./seaweedfs.js";

const HOST = "127.0.0.1";

export const NO_REDIS = "redis-server is not on PATH";
const hasRedis = (process.env.PATH ?? "").split(delimiter).some((folder) => existsSync(join(folder, "redis-server")));
/** CI never skips: there, `startRedis` fails if the server is missing. */
export const skipRedis = !hasRedis && process.env.CI !== "true";

async function tlsArguments(folder, port) {
  const { certificate, key } = await makeCertificate(folder);
  return ["--tls-port", port, "--tls-cert-file", certificate, "--tls-key-file", key, "--tls-auth-clients", "no"];
}

/**
 * Starts a Redis on loopback that keeps nothing on disk. `cli` runs one command and gives its output. `kill` and
 * `restart` take it down and bring it back on the same port, empty unless it was told to SAVE since it last started.
 * With `tls` it also listens at `tlsUrl`, with the certificate `caFile`. `more` are further arguments of the server.
 */
export async function startRedis({ password, tls = false, more = [] } = {}) {
  if (!hasRedis) throw new Error(NO_REDIS);
  const folder = mkdtempSync(join(tmpdir(), "redis-"));
  const [port, tlsPort] = (await freePorts(2)).map(String);
  const args = [
    ...["--bind", HOST, "--port", port, "--dir", folder, "--save", ""],
    ...(password ? ["--requirepass", password] : []),
    ...(tls ? await tlsArguments(folder, tlsPort) : []),
    ...more,
  ];
  let server;
  let closed;
  const end = () => server.kill("SIGKILL");
  const kill = async () => {
    process.off("exit", end);
    end();
    await closed;
  };
  const launch = () => {
    server = spawn("redis-server", args, { stdio: ["ignore", "pipe", "inherit"] });
    closed = once(server, "close");
    process.once("exit", end);
    return new Promise((resolve, reject) => {
      let said = "";
      server.stdout.on("data", (text) => {
        said += text;
        if (said.includes("Ready to accept connections")) resolve();
      });
      closed.then(() => reject(new Error(`Redis did not start:\n${said}`)), reject);
    });
  };
  await launch();
  const env = { PATH: process.env.PATH, ...(password && { REDISCLI_AUTH: password }) };
  return {
    url: `${HOST}:${port}`,
    tlsUrl: `rediss://${HOST}:${tlsPort}`,
    caFile: join(folder, "server.crt"),
    cli: async (...words) =>
      (
        await promisify(execFile)("redis-cli", ["-h", HOST, "-p", port, ...words], { env, maxBuffer: 2 ** 26 })
      ).stdout.trim(),
    kill,
    async restart() {
      await kill();
      await launch();
      // One test's keys must not come back in another's restart.
      rmSync(join(folder, "dump.rdb"), { force: true });
    },
    stop: () => kill().then(() => rmSync(folder, { recursive: true, force: true })),
  };
}

const SLOTS = 16_384;

async function until(holds) {
  for (const end = Date.now() + 90_000; !(await holds()); await setTimeout(400))
    if (Date.now() > end) throw new Error("the Redis cluster did not settle");
}

/**
 * Starts a cluster of `primaries`, each a `startRedis` with its `id`. Nodes are slow to give each other up, so that a
 * busy machine causes no failover: `failOver` forces one.
 */
export async function startRedisCluster({ password, count = 3 } = {}) {
  const nodes = [];
  const addNode = async () => {
    const [bus] = (await freePorts(1)).map(String);
    const more = [
      ...["--cluster-enabled", "yes", "--cluster-port", bus, "--cluster-announce-ip", HOST],
      ...["--cluster-node-timeout", "60000", "--repl-diskless-sync-delay", "0"],
      ...(password ? ["--masterauth", password] : []),
    ];
    const node = await startRedis({ password, more });
    const [id, port] = [await node.cli("cluster", "myid"), node.url.split(":")[1]];
    for (const other of nodes) await other.cli("cluster", "meet", HOST, port, bus);
    nodes.push(Object.assign(node, { id, port }));
    return node;
  };
  const allSay = (some, words, text) =>
    until(async () => (await Promise.all(some.map((node) => node.cli(...words)))).every((said) => said.includes(text)));
  const primaries = [];
  for (let at = 0; at < count; at++) {
    primaries.push(await addNode());
    const [first, end] = [at, at + 1].map((border) => Math.floor((border * SLOTS) / count));
    await primaries[at].cli("cluster", "addslotsrange", String(first), String(end - 1));
    // Equal epochs would be settled by gossip, which takes its time.
    await primaries[at].cli("cluster", "bumpepoch");
  }
  await allSay(nodes, ["cluster", "info"], "cluster_state:ok");
  const keysAt = async (node, pattern = "*") => (await node.cli("keys", pattern)).split("\n").filter(Boolean);
  return {
    url: primaries[0].url,
    primaries,
    keysAt,
    /** Returns once the replica has all of the primary's keys, and every node lists it. */
    async addReplica(primary) {
      const replica = await addNode();
      await until(async () => (await replica.cli("cluster", "replicate", primary.id)) === "OK");
      await allSay([replica], ["info", "replication"], "master_link_status:up");
      // A replica is listed only once it has copied a command.
      await primary.cli("flushall");
      await allSay(nodes, ["cluster", "slots"], replica.id);
      return replica;
    },
    async failOver(primary, replica) {
      await replica.cli("cluster", "failover", "takeover");
      primaries[primaries.indexOf(primary)] = replica;
    },
    /** Moves the slot of a key as `redis-cli --cluster reshard` does, and calls `midway` with half of its keys moved. */
    async moveSlot(key, from, to, midway) {
      const slot = await from.cli("cluster", "keyslot", key);
      await to.cli("cluster", "setslot", slot, "importing", from.id);
      await from.cli("cluster", "setslot", slot, "migrating", to.id);
      const move = async (share) => {
        const keys = (await from.cli("cluster", "getkeysinslot", slot, "100000")).split("\n").filter(Boolean);
        const some = keys.slice(0, Math.ceil(share * keys.length));
        const login = password ? ["auth", password] : [];
        if (some.length > 0) await from.cli("migrate", HOST, to.port, "", "0", "60000", ...login, "keys", ...some);
      };
      await move(0.5);
      await midway();
      await move(1);
      for (const node of new Set([to, from, ...primaries])) await node.cli("cluster", "setslot", slot, "node", to.id);
    },
    stop: () => Promise.all(nodes.map((node) => node.stop())),
  };
}
