import { once } from "node:events";
import { createServer, request } from "node:http";
import { buffer } from "node:stream/consumers";

/**
 * A loopback proxy that makes a sound store misbehave. `handle(request, response, forward)` either answers itself,
 * or returns what `forward()` gave, perhaps altered, as `{ status, headers, body }`.
 */
export async function startProxy(target, handle) {
  const server = createServer(async (incoming, response) => {
    const sent = await buffer(incoming);
    const forward = async () => {
      const outgoing = request(target + incoming.url, { method: incoming.method, headers: incoming.headers });
      const [answer] = await once(outgoing.end(sent), "response");
      return { status: answer.statusCode, headers: answer.headers, body: await buffer(answer) };
    };
    const answer = await handle(incoming, response, forward);
    if (answer) response.writeHead(answer.status, answer.headers).end(answer.body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { endpoint: `http://127.0.0.1:${server.address().port}`, stop: () => server.close().closeAllConnections() };
}

export function refusal(status, code, message = "") {
  return { status, headers: {}, body: `<Error><Code>${code}</Code><Message>${message}</Message></Error>` };
}
