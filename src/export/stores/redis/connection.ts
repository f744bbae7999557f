import { isIP } from "node:net";
import { setImmediate } from "node:timers/promises";
import { errorCode, InputError, RunError } from "../../../base/errors.js";
import { option } from "../../../base/option-names.js";
import type { RedisAddress } from "./address.js";

export type RedisCommand = (string | Buffer)[];

/** What is used of the client. Text comes back as Buffers. */
interface Client {
  readonly isOpen: boolean;
  on(event: "error", listener: () => void): unknown;
  connect(): Promise<unknown>;
  sendCommand(command: RedisCommand): Promise<unknown>;
  destroy(): void;
}

const MAX_CONNECT_MS = 10_000;

/** Only an error's code or first word is kept: Redis may quote a command's arguments, and one is the password. */
function explain(error: unknown, { url, tls }: RedisAddress): Error {
  const { message } = error as Error;
  const code = errorCode(error) ?? /^[A-Z]{3,}\b/.exec(message)?.[0] ?? "the connection was closed";
  if (/^(NOAUTH|WRONGPASS)$/.test(code) || /^ERR .*(password|AUTH)/.test(message)) {
    return new InputError(
      `the password for ${url} is wrong, missing or not wanted (${code}); check ${option("redis.password")} or RECLOOM_REDIS_PASSWD`,
    );
  }
  if (/CERT|SELF_SIGNED|VERIFY/.test(code))
    return new InputError(
      `the certificate of ${url} is not trusted (${code}); check the host's name, and give its authority with ${option("redis.caFile")}`,
    );
  if (message.includes("DB index"))
    return new InputError(`${url} has no such database; check the number that ends ${option("redis.url")}`);
  if (code === "NOPERM")
    return new InputError(`${url} denies a command or key (NOPERM); allow this user all commands on recloom:*`);
  if (code === "OOM" || message.includes("OOM command"))
    return new RunError(
      `${url} is out of memory; raise its maxmemory, remove old versions, or use ${option("quantize")}`,
    );
  if (/^(MOVED|CROSSSLOT|CLUSTERDOWN|READONLY)$/.test(code))
    return new InputError(`${url} is a cluster node or a replica (${code}); name a single primary server`);
  if (/^(ERR|BUSY|LOADING|MISCONF|WRONGTYPE)$/.test(code))
    return new RunError(`${url} refused a command (${code}); see its log`);
  return new RunError(
    `cannot reach ${url} (${code}); check that Redis runs there, ${tls ? "and has TLS on" : "or write rediss:// if it wants TLS"}`,
  );
}

/** One connection, made when it is first needed and again after it is lost. Every failure comes out explained. */
export class Connection {
  #open: { client: Client; ready: Promise<unknown> } | undefined;

  private constructor(
    private readonly redis: typeof import("@redis/client"),
    readonly address: RedisAddress,
    private readonly timeoutSeconds: number,
  ) {}

  static async to(address: RedisAddress, timeoutSeconds: number): Promise<Connection> {
    return new Connection(await import("@redis/client"), address, timeoutSeconds);
  }

  /** Sends the commands without waiting for one another, and gives their replies. The time-out is for each. */
  async pipeline<Reply>(commands: readonly RedisCommand[]): Promise<Reply[]> {
    if (!this.#open?.client.isOpen) this.#open = this.#connect();
    const { client, ready } = this.#open;
    let answered = 0;
    let timer: NodeJS.Timeout | undefined;
    const silence = new Promise<never>((_, reject) => {
      timer = setTimeout(async () => {
        // If it was this thread that was busy, the answers are waiting to be read.
        const before = answered;
        await setImmediate();
        if (answered > before) return;
        const { url } = this.address;
        reject(
          new RunError(
            `${url} did not answer within ${this.timeoutSeconds} s; check it, or raise ${option("redis.timeoutSeconds")}`,
          ),
        );
        if (client.isOpen) client.destroy();
      }, 1000 * this.timeoutSeconds);
    });
    const send = async (command: RedisCommand): Promise<unknown> => {
      const reply = await client.sendCommand(command);
      answered++;
      timer?.refresh();
      return reply;
    };
    const replies = ready.then(() => Promise.all(commands.map(send)));
    try {
      return (await Promise.race([silence, replies])) as Reply[];
    } catch (error) {
      throw error instanceof RunError ? error : explain(error, this.address);
    } finally {
      clearTimeout(timer);
      timer = undefined;
    }
  }

  async send<Reply>(command: RedisCommand): Promise<Reply> {
    return (await this.pipeline<Reply>([command]))[0];
  }

  close(): void {
    if (this.#open?.client.isOpen) this.#open.client.destroy();
  }

  #connect(): { client: Client; ready: Promise<unknown> } {
    const { host, port, tls, ca, username, password, database } = this.address;
    const socket = { host, port, connectTimeout: MAX_CONNECT_MS, reconnectStrategy: false } as const;
    const client: Client = this.redis.createClient({
      socket: tls ? { ...socket, tls, ca, servername: isIP(host) ? undefined : host } : socket,
      username,
      password,
      database,
      // Older servers and proxies speak only this.
      RESP: 2,
      disableClientInfo: true,
      maintNotifications: "disabled",
      // The client's own time-out costs a timer for each command.
      commandOptions: { timeout: 0, typeMapping: { [this.redis.RESP_TYPES.BLOB_STRING]: Buffer } },
    });
    client.on("error", () => {}); // The commands that it fails report it.
    return { client, ready: client.connect() };
  }
}
