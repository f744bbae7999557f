import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { promisify } from "node:util";
import { freePorts } from "./seaweedfs.js";

const HOST = "127.0.0.1";

export const NO_REDIS = "redis-server is not on PATH";
const hasRedis = (process.env.PATH ?? "").split(delimiter).some((folder) => existsSync(join(folder, "redis-server")));
/** CI never skips: there, `startRedis` fails if the server is missing. */
export const skipRedis = !hasRedis && process.env.CI !== "true";

async function tlsArguments(folder, port) {
  const [certificate, key] = [join(folder, "server.crt"), join(folder, "server.key")];
  await promisify(execFile)("openssl", [
    ...["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-days", "2"],
    ...["-subj", "/CN=recloom-test", "-addext", `subjectAltName=IP:${HOST}`, "-out", certificate, "-keyout", key],
  ]);
  return ["--tls-port", port, "--tls-cert-file", certificate, "--tls-key-file", key, "--tls-auth-clients", "no"];
}

/**
 * Starts a Redis on loopback that keeps nothing on disk. `cli` runs one command and gives its output. `kill` and
 * `restart` take it down and bring it back on the same port, empty unless it was told to SAVE. With `tls` it also
 * listens at `tlsUrl`, with the certificate `caFile`.
 */
export async function startRedis({ password, tls = false } = {}) {
  if (!hasRedis) throw new Error(NO_REDIS);
  const folder = mkdtempSync(join(tmpdir(), "redis-"));
  const [port, tlsPort] = (await freePorts(2)).map(String);
  const args = [
    ...["--bind", HOST, "--port", port, "--dir", folder, "--save", ""],
    ...(password ? ["--requirepass", password] : []),
    ...(tls ? await tlsArguments(folder, tlsPort) : []),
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
    restart: () => kill().then(launch),
    stop: () => kill().then(() => rmSync(folder, { recursive: true, force: true })),
  };
}
