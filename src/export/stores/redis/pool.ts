import { forEachConcurrently } from "../../../storage/concurrency.js";
import type { RedisOptions } from "../../options.js";
import { addressOf } from "./address.js";
import { Connection, type RedisCommand } from "./connection.js";

const DEFAULT_TIMEOUT_SECONDS = 600;
const DEFAULT_BATCH_SIZE = 256;
/** Redis runs commands on one thread; more connections only hide the network's delay. */
const DEFAULT_CONNECTIONS = 4;

/** A writer's connections, which take turns at pipelined batches. */
export class ConnectionPool {
  #turn = 0;

  private constructor(
    private readonly connections: Connection[],
    readonly batchSize: number,
  ) {}

  static async open(options: RedisOptions): Promise<ConnectionPool> {
    const { threads, timeoutSeconds = DEFAULT_TIMEOUT_SECONDS, batchSize = DEFAULT_BATCH_SIZE } = options;
    const address = addressOf(options);
    const connect = (): Promise<Connection> => Connection.to(address, timeoutSeconds);
    return new ConnectionPool(
      await Promise.all(Array.from({ length: threads || DEFAULT_CONNECTIONS }, connect)),
      batchSize,
    );
  }

  get url(): string {
    return this.connections[0].address.url;
  }

  send<Reply>(command: RedisCommand): Promise<Reply> {
    return this.connections[0].send(command);
  }

  pipeline(commands: readonly RedisCommand[]): Promise<unknown[]> {
    return this.connections[0].pipeline(commands);
  }

  /** Cuts lists into batches, and has each worked on with the next connection. */
  async eachBatch<T>(
    lists: Iterable<Iterable<T>> | AsyncIterable<Iterable<T>>,
    work: (batch: T[], connection: Connection) => Promise<unknown>,
  ): Promise<void> {
    const { connections, batchSize } = this;
    async function* batches(): AsyncGenerator<T[]> {
      let batch: T[] = [];
      for await (const list of lists) {
        for (const item of list) {
          if (batch.push(item) < batchSize) continue;
          yield batch;
          batch = [];
        }
      }
      if (batch.length > 0) yield batch;
    }
    await forEachConcurrently(batches(), connections.length, async (batch) => {
      await work(batch, connections[this.#turn++ % connections.length]);
    });
  }

  async remove(keys: Iterable<string>): Promise<void> {
    await this.eachBatch<string>([keys], (batch, connection) => connection.send(["UNLINK"].concat(batch)));
  }

  close(): void {
    for (const connection of this.connections) connection.close();
  }
}
