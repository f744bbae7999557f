// One HTTP exchange with a name node or a data node. Whatever the network or the server does wrong is a `RequestFailed`.
import { type ClientRequest, request as httpRequest, type IncomingMessage } from "node:http";
import { request as httpsRequest } from "node:https";
import { errorCode } from "../../base/errors.js";
import { causeIn, NOT_WEBHDFS, RequestFailed, TO_PLAIN_HTTP } from "./errors.js";

const CONNECT_MS = 15_000;
/** A whole listing of the largest folder that HDFS allows by default fits. */
const MAX_TEXT_BYTES = 400 * 2 ** 20;

/** Parts that can be sent again, or chunks that cannot. A chunk is not touched once the next is asked for. */
export type Content = readonly Uint8Array[] | AsyncIterable<Uint8Array>;

const unreachable = (url: URL, error: unknown): RequestFailed =>
  new RequestFailed({ server: url.origin, cause: errorCode(error) ?? "ECONNRESET" });

export class Answer {
  readonly status: number;

  constructor(
    private readonly url: URL,
    private readonly response: IncomingMessage,
  ) {
    this.status = response.statusCode ?? 0;
  }

  /** The server's clock, in milliseconds. */
  get date(): number {
    return Date.parse(this.response.headers.date ?? "") || Date.now();
  }

  /** Where the server sends the request on to, if it does. */
  redirect(): URL | undefined {
    const { location } = this.response.headers;
    if (this.status < 300 || this.status >= 400) return undefined;
    this.response.resume();
    if (!location || !URL.canParse(location, this.url.href)) this.fail(NOT_WEBHDFS);
    const next = new URL(location, this.url);
    if (!/^https?:$/.test(next.protocol)) this.fail(NOT_WEBHDFS);
    // The new URL holds the token too.
    if (this.url.protocol === "https:" && next.protocol === "http:") this.fail(TO_PLAIN_HTTP);
    return next;
  }

  async *chunks(): AsyncGenerator<Buffer> {
    try {
      yield* this.response;
    } catch (error) {
      throw unreachable(this.url, error);
    }
  }

  async text(): Promise<string> {
    const chunks: Buffer[] = [];
    let bytes = 0;
    for await (const chunk of this.chunks()) {
      bytes += chunk.length;
      if (bytes > MAX_TEXT_BYTES) this.fail(NOT_WEBHDFS);
      chunks.push(chunk);
    }
    return Buffer.concat(chunks).toString();
  }

  fail(cause: string): never {
    throw new RequestFailed({ server: this.url.origin, status: this.status, cause });
  }
}

function connected(request: ClientRequest): Promise<void> {
  return new Promise((resolve) =>
    request.once("socket", (socket) => (socket.connecting ? socket.once("connect", resolve) : resolve())),
  );
}

/** Stops early if the request has ended, as when the server refuses it at once. */
async function sendContent(request: ClientRequest, content: Content, ended: Promise<unknown>): Promise<boolean> {
  // No chunk is taken before this, so a stream can still go to another data node if this one is down.
  await Promise.race([connected(request), ended]);
  let [isOver, wake] = [false, (): void => {}];
  const stop = (): void => {
    isOver = true;
    wake();
  };
  ended.then(stop, stop);
  for await (const chunk of content) {
    if (isOver) return false;
    await new Promise<void>((resolve) => {
      wake = resolve;
      request.write(chunk, () => resolve());
    });
  }
  request.end();
  return true;
}

/** Gives a success or a redirect, whose body is still to be read. An error of `content` is thrown as it is. */
export async function exchange(method: string, url: URL, silenceMs: number, content?: Content): Promise<Answer> {
  const request = (url.protocol === "https:" ? httpsRequest : httpRequest)(url, {
    method,
    // A cluster may ask for the first against forged requests, and HttpFS takes no file without the second.
    headers: { "x-xsrf-header": "recloom", ...(content && { "content-type": "application/octet-stream" }) },
    timeout: Math.min(CONNECT_MS, silenceMs),
  });
  // This limit takes the place of the one above once the socket is connected.
  request.setTimeout(silenceMs, () => request.destroy(Object.assign(new Error("silent"), { code: "ETIMEDOUT" })));
  const answered = new Promise<Answer>((resolve, reject) => {
    request.on("response", (response) => resolve(new Answer(url, response)));
    request.on("error", (error) => reject(unreachable(url, error)));
  });
  try {
    let isSent = true;
    if (content) isSent = await sendContent(request, content, answered);
    else request.end();
    const answer = await answered;
    if (answer.status >= 400) answer.fail(causeIn(await answer.text()));
    if (!isSent) answer.fail(NOT_WEBHDFS);
    return answer;
  } catch (error) {
    request.destroy();
    throw error;
  }
}
