// A thread with a proxy that spoils downloads. Reading from a bucket blocks its own thread, so the proxy needs another.
import { parentPort, workerData } from "node:worker_threads";
import { refusal, startProxy } from "../../storage/proxy.js";

let downloads = 0;

const { endpoint } = await startProxy(workerData, async (request, response, forward) => {
  if (!request.headers.range) return forward();
  if (request.url.includes("/down/")) return refusal(503, "SlowDown");
  if (++downloads % 5 === 0) return void response.destroy();
  const { status, headers, body } = await forward();
  // No long answer ever arrives whole, so starting one again from its beginning would never end.
  if (body.length <= 40_000) return { status, headers, body };
  response.writeHead(status, headers).write(body.subarray(0, 40_000), () => response.destroy());
});
parentPort.postMessage(endpoint);
