import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import { z } from "zod";
import { InputError, RunError } from "../base/errors.js";
import { isRunning } from "../base/machine.js";
import type { S3Objects, StoredObject } from "./s3-objects.js";

const LEASE_NAME = ".lock";
// A lease lasts for many heartbeats, so it survives an event loop that is blocked for some seconds.
const LEASE_SECONDS = 60;
const HEARTBEAT_SECONDS = 10;

const HOLDER = z.object({
  host: z.string().regex(/^\P{Cc}{0,255}$/u),
  pid: z.int32().positive(),
  token: z.string(),
  seconds: z.number(),
});
type Holder = z.infer<typeof HOLDER>;

interface StoredLease extends StoredObject {
  /** Undefined if the object is not a lease that this version can read. */
  holder: Holder | undefined;
}

async function readLease(objects: S3Objects): Promise<StoredLease | undefined> {
  const stored = await objects.get(LEASE_NAME, Buffer.alloc);
  if (!stored) return undefined;
  try {
    return { ...stored, holder: HOLDER.parse(JSON.parse(stored.bytes.toString())) };
  } catch {
    return { ...stored, holder: undefined };
  }
}

function isAbandoned({ holder, age }: StoredLease): boolean {
  return age > (holder?.seconds ?? LEASE_SECONDS) || (holder?.host === hostname() && !isRunning(holder.pid));
}

function nameOf(holder: Holder | undefined): string {
  return holder ? `process ${holder.pid} on ${holder.host}` : "an unknown writer";
}

/** The right to write under a prefix, for as long as it is renewed. */
export class Lease {
  private readonly self: Holder = { host: hostname(), pid: process.pid, token: randomUUID(), seconds: LEASE_SECONDS };
  private renewals = 0;
  private heartbeat: NodeJS.Timeout | undefined;
  private checking: Promise<void> | undefined;

  constructor(private readonly objects: S3Objects) {}

  async acquire(): Promise<void> {
    let lease = await readLease(this.objects);
    if (!lease || isAbandoned(lease)) lease = await this.replace(lease);
    if (!this.owns(lease)) {
      throw new InputError(
        `${this.objects.location} is in use by ${nameOf(lease?.holder)}; stop it or choose another prefix. ` +
          `If it has died, its lease ends within ${lease?.holder?.seconds ?? LEASE_SECONDS} s`,
      );
    }
    // A failed heartbeat needs no report: the next write checks again.
    this.heartbeat = setInterval(() => this.confirm().catch(() => {}), HEARTBEAT_SECONDS * 1000).unref();
  }

  /** Throws unless the lease is still this writer's. Calls at the same time share one check. */
  confirm(): Promise<void> {
    this.checking ??= this.check().finally(() => {
      this.checking = undefined;
    });
    return this.checking;
  }

  /** False if the lease was lost, or is left to expire because the store failed. */
  async release(): Promise<boolean> {
    clearInterval(this.heartbeat);
    try {
      await this.confirm();
      await this.objects.delete(LEASE_NAME);
      return true;
    } catch {
      return false;
    }
  }

  private async check(): Promise<void> {
    let lease = await readLease(this.objects);
    // Renewing only when due keeps under the one write a second that some stores allow a key.
    if (lease && this.owns(lease) && lease.age >= HEARTBEAT_SECONDS / 2) lease = await this.replace(lease);
    if (this.owns(lease)) return;
    const fate = lease ? `taken by ${nameOf(lease.holder)}` : "removed";
    throw new RunError(
      `cannot write to ${this.objects.location}: this run's lock was ${fate}; make sure no other run writes there, then resume`,
    );
  }

  private owns(lease: StoredLease | undefined): boolean {
    return lease?.holder?.token === this.self.token;
  }

  private async replace(seen: StoredLease | undefined): Promise<StoredLease | undefined> {
    // The count changes the ETag, so a takeover that was decided before this renewal fails.
    const text = JSON.stringify({ ...this.self, renewals: this.renewals++ });
    await this.objects.putIfUnchanged(LEASE_NAME, Buffer.from(text), seen);
    return readLease(this.objects);
  }
}
