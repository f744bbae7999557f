// The data nodes that have just failed. A name node takes minutes to notice, and goes on redirecting to them meanwhile.
import { lookup } from "node:dns/promises";

const AVOIDED_MS = 60_000;

export class FailedDataNodes {
  readonly #failedAt = new Map<string, number>();

  /**
   * A redirect gives a node's host name and HTTP port. The name node finds a node by neither, but by its IPv4 address.
   * A host that cannot be looked up here is therefore not excluded.
   */
  async add(origin: string): Promise<void> {
    const found = await lookup(new URL(origin).hostname, 4).catch(() => undefined);
    if (found) this.#failedAt.set(found.address, performance.now());
  }

  /** The value for `excludedatanodes`; empty if there are none. */
  get addresses(): string {
    for (const [address, time] of this.#failedAt)
      if (performance.now() - time > AVOIDED_MS) this.#failedAt.delete(address);
    return [...this.#failedAt.keys()].join(",");
  }

  clear(): void {
    this.#failedAt.clear();
  }
}
