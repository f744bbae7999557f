// Takes a WebHDFS operation to the active name node and on to a data node, and tries again while the failure may pass.
import { userInfo } from "node:os";
import { setTimeout } from "node:timers/promises";
import { textOrEmpty } from "../../base/machine.js";
import { quote } from "../../base/words.js";
import {
  explainHdfsFailure,
  type Failure,
  isPassing,
  mayLackDataNodes,
  NOT_WEBHDFS,
  RequestFailed,
  STANDBY,
} from "./errors.js";
import { FailedDataNodes } from "./failed-nodes.js";
import { type Answer, type Content, exchange } from "./http.js";
import type { HdfsAddress } from "./url.js";

const ATTEMPTS = 5;
const SILENCE_MS = 60_000;
const FIRST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 4000;
const MAX_REDIRECTS = 5;
const DATA_NODE_OPS = ["OPEN", "CREATE"];

/** The name node of each cluster that answered last, so that opening another path does not start with its standby. */
const activeNameNodes = new Map<string, string>();

export interface Operation<Result> {
  method: "GET" | "PUT" | "DELETE";
  /** From the root. */
  path: string;
  query: { op: string } & Record<string, string>;
  /** It goes to the data node that the name node redirects to. */
  content?: Content;
  /** For messages, such as "read". */
  action: string;
  read(answer: Answer): Promise<Result>;
  /** The result for a failure that is no error to the caller. */
  excuse?(failure: Failure): { result: Result } | undefined;
}

type Outcome<Result> = { result: Result } | Failure;

export class HdfsClient {
  readonly #silenceMs: number;
  /** Undefined where a token stands for the user. */
  readonly #user: string | undefined;
  readonly #identity: Record<string, string>;
  readonly #failedNodes = new FailedDataNodes();
  /** A cluster that has answered is waited for when it fails. One that never has is more likely a wrong address. */
  #isKnownToWork = false;

  constructor(
    private readonly address: HdfsAddress,
    timeoutSeconds: number | undefined,
  ) {
    this.#silenceMs = timeoutSeconds === undefined ? SILENCE_MS : 1000 * timeoutSeconds;
    const token = process.env.RECLOOM_HDFS_TOKEN?.trim();
    const user = process.env.HADOOP_USER_NAME || textOrEmpty(() => userInfo().username);
    this.#user = token ? undefined : quote(user);
    this.#identity = token ? { delegation: token } : user ? { "user.name": user } : {};
  }

  urlOf(path: string): string {
    return path === "" ? this.address.origin : `${this.address.origin}/${path}`;
  }

  /** Every failure of the network or the cluster is thrown as a message for the user. */
  async run<Result>(operation: Operation<Result>): Promise<Result> {
    const { origin, nameNodes } = this.address;
    const first = Math.max(0, nameNodes.indexOf(activeNameNodes.get(origin) ?? ""));
    const began = performance.now();
    let [isPatient, isRepeatable] = [this.#isKnownToWork, true];
    async function* sentOnce(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
      isRepeatable = false;
      yield* chunks;
    }
    const { content } = operation;
    const watched =
      content && Symbol.asyncIterator in content ? { ...operation, content: sentOnce(content) } : operation;
    for (let attempt = 1; ; attempt++) {
      const nameNode = nameNodes[(first + attempt - 1) % nameNodes.length];
      const outcome = await this.#attemptOnSoundNodes(nameNode, watched);
      if ("result" in outcome) {
        activeNameNodes.set(origin, nameNode);
        this.#isKnownToWork = true;
        return outcome.result;
      }
      // While the name nodes change places, none of them is active.
      isPatient ||= outcome.cause === STANDBY && nameNodes.length > 1;
      const isTimeUp = !isPatient || performance.now() - began > this.#silenceMs;
      const isExhausted = attempt >= Math.max(ATTEMPTS, nameNodes.length) && isTimeUp;
      // The calls that clean up after this failure should not each wait as long again.
      if (isExhausted) this.#isKnownToWork = false;
      if (isExhausted || !isRepeatable || !isPassing(outcome))
        throw explainHdfsFailure(outcome, `cannot ${operation.action} ${this.urlOf(operation.path)}`, this.#user);
      if (attempt % nameNodes.length === 0)
        await setTimeout(Math.min(LONGEST_PAUSE_MS, FIRST_PAUSE_MS * 2 ** (attempt / nameNodes.length - 1)));
    }
  }

  /** Keeps off the data nodes that have just failed, unless the name node has no others to offer. */
  async #attemptOnSoundNodes<Result>(nameNode: string, operation: Operation<Result>): Promise<Outcome<Result>> {
    const isFromNameNode = ({ server }: Failure): boolean => server === new URL(nameNode).origin;
    const excludedatanodes = DATA_NODE_OPS.includes(operation.query.op) && this.#failedNodes.addresses;
    const query = { ...operation.query, ...(excludedatanodes && { excludedatanodes }) };
    let outcome = await this.#attempt(nameNode, { ...operation, query });
    if (excludedatanodes && "cause" in outcome && isFromNameNode(outcome) && mayLackDataNodes(outcome)) {
      this.#failedNodes.clear();
      outcome = await this.#attempt(nameNode, operation);
    }
    if ("cause" in outcome && !isFromNameNode(outcome) && isPassing(outcome))
      await this.#failedNodes.add(outcome.server);
    return outcome;
  }

  async #attempt<Result>(
    nameNode: string,
    { method, path, query, content, read, excuse }: Operation<Result>,
  ): Promise<Outcome<Result>> {
    const encode = (text: string): string => encodeURIComponent(Buffer.from(text).toString());
    const pairs = Object.entries({ ...query, ...this.#identity }).map(([name, value]) => `${name}=${encode(value)}`);
    const url = new URL(`${nameNode}/webhdfs/v1/${path.split("/").map(encode).join("/")}?${pairs.join("&")}`);
    try {
      let answer = await exchange(method, url, this.#silenceMs);
      let next = answer.redirect();
      // A success without a redirect would be that of an empty file.
      if (content && !next) await answer.text().then(() => answer.fail(NOT_WEBHDFS));
      for (let hops = 1; next; hops++, next = answer.redirect()) {
        if (hops > MAX_REDIRECTS || (hops > 1 && content && !Array.isArray(content))) answer.fail(NOT_WEBHDFS);
        answer = await exchange(method, next, this.#silenceMs, content);
      }
      return { result: await read(answer) };
    } catch (error) {
      if (!(error instanceof RequestFailed)) throw error;
      return excuse?.(error.failure) ?? error.failure;
    }
  }
}
