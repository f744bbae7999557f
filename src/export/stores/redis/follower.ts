// `export --follow`: keeps a version's rows in Redis at a live run's latest checkpoint.
import { setTimeout } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { InputError, RunError } from "../../../base/errors.js";
import { listCheckpoints } from "../../../checkpoint/listing.js";
import { readManifest } from "../../../checkpoint/read.js";
import { POLL_MS, type RunUpdate, updateTo } from "../../follow.js";
import { Source } from "../../source.js";
import type { RedisWriter } from "./writer.js";

const MAX_PAUSE_MS = 5000;
/** A table that has outgrown its blocks by this factor is laid out anew. */
const MAX_BITS_SHORT = 2;

/** Waiting does not mend it. */
class FollowError extends InputError {}

class Follower {
  #held: Source;
  /** Whether Redis may have something other than `held`, as after a failure. */
  #isInDoubt = false;

  constructor(
    private readonly writer: RedisWriter,
    private readonly exported: Source,
  ) {
    this.#held = exported;
  }

  async step(): Promise<void> {
    const { writer, exported } = this;
    const { log } = exported.call;
    const head = await writer.find();
    if (head && head.origin !== exported.origin)
      throw new FollowError(`another export has replaced ${writer.location}, so this one follows no more`);
    const update = await this.#next();
    const source = update ? this.#sourceOf(update) : this.#held;
    const isDue = writer.lifetime > 0 && Date.now() > writer.deadline - writer.lifetime / 2;
    let isWhole = head?.step === this.#held.checkpoint.manifest.step && !this.#isInDoubt;
    if (isWhole && isDue) isWhole = await writer.renew();
    const hasRoom = head?.tables.every(({ bits }, at) => source.tables[at].bits - bits <= MAX_BITS_SHORT);
    if (isWhole && update?.deltas && hasRoom) isWhole = await writer.update(source, update.deltas);
    if (!isWhole) log?.(`${writer.location} has lost rows; writing all of them again.`);
    if (!isWhole || (update && !(update.deltas && hasRoom))) {
      this.#isInDoubt = !isWhole;
      await writer.write(source, exported.origin);
    }
    [this.#held, this.#isInDoubt] = [source, false];
    if (update) log?.(`Pushed ${source.checkpoint.name} to Redis.`, "progress");
    if (isDue) log?.(`Renewed the rows; they expire at ${writer.expires?.toISOString()}.`, "progress");
  }

  async #next(): Promise<RunUpdate | undefined> {
    const { checkpoint, kernels } = this.#held;
    const name = (await listCheckpoints(checkpoint.storage)).at(-1)?.name;
    if (name === undefined) return undefined;
    // A run that was started afresh may use a name again.
    const isHeld =
      name === checkpoint.name &&
      (await readManifest(checkpoint.storage, name, kernels)).crc32c === checkpoint.manifest.crc32c;
    return isHeld ? undefined : updateTo(checkpoint.storage, name, checkpoint, kernels);
  }

  #sourceOf({ checkpoint }: RunUpdate): Source {
    const { spec, encoding, kernels, call } = this.exported;
    const source = new Source(checkpoint, encoding, kernels, { signal: call.signal });
    if (isDeepStrictEqual([source.spec.schema, source.spec.graph], [spec.schema, spec.graph])) return source;
    throw new FollowError(
      `${checkpoint.path} has other features or layers than the export; export it as a new version`,
    );
  }
}

/** Returns when the source's signal aborts. It outlasts an outage of Redis or of the run's folder. */
export async function followIntoRedis(writer: RedisWriter, exported: Source): Promise<void> {
  const { signal, log } = exported.call;
  const follower = new Follower(writer, exported);
  let [pause, complaint] = [POLL_MS, ""];
  while (!signal?.aborted) {
    try {
      await follower.step();
      [pause, complaint] = [POLL_MS, ""];
    } catch (error) {
      if (signal?.aborted) return;
      if (error instanceof FollowError || !(error instanceof InputError || error instanceof RunError)) throw error;
      if (error.message !== complaint) log?.(`Cannot follow the run for now, and will try again: ${error.message}.`);
      [pause, complaint] = [Math.min(MAX_PAUSE_MS, 2 * pause), error.message];
    }
    await setTimeout(pause, undefined, { signal }).catch(() => {});
  }
}
