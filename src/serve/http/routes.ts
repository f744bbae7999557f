// TensorFlow Serving's REST API over a predictor, with health and metrics.
import { createHash, timingSafeEqual } from "node:crypto";
import type { RequestListener } from "node:http";
import { getRequestListener, type HttpBindings } from "@hono/node-server";
import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import { type Context, Hono } from "hono";
import { HTTPException } from "hono/http-exception";
import { type Log, quote } from "../../base/words.js";
import { requireBodyFits } from "../limits.js";
import { PredictError } from "../predict-error.js";
import { type Predictor, requireVersion, type ServedModel } from "../predictor.js";
import { metadataOf, statusOf } from "./metadata.js";
import { ServerMetrics } from "./metrics.js";

type Call = Context<{ Bindings: HttpBindings }>;

export interface RouteOptions {
  name: string;
  token?: string;
  log: Log;
}

/** Hono's patterns cannot end a parameter at a colon. */
const MODEL_PATH = /^\/v1\/models\/([^/:]+)(?:\/versions\/([^/:]+))?(:predict|\/metadata|\/?)$/;
const HEADERS: Record<number, Record<string, string>> = {
  401: { "www-authenticate": "Bearer" },
  429: { "retry-after": "1" },
  503: { "retry-after": "1" },
};

/** A standard Response goes through a web stream, and Hono's quick one would replace the process's global. */
function send({ env }: Call, body: string, status = 200, headers = HEADERS[status]): Response {
  const content = { "content-type": "application/json", "content-length": Buffer.byteLength(body) };
  env.outgoing.writeHead(status, { ...content, ...headers }).end(body);
  return RESPONSE_ALREADY_SENT;
}

const digest = (text: string): Buffer => createHash("sha256").update(text).digest();

/** Digests have one length, so the time taken tells nothing of the token. */
function guardOf(token: string | undefined): (call: Call) => void {
  const wanted = token === undefined ? undefined : digest(token);
  return ({ env }) => {
    if (!wanted) return;
    const given = /^Bearer +(.*)$/i.exec(env.incoming.headers.authorization ?? "")?.[1] ?? "";
    if (timingSafeEqual(digest(given), wanted)) return;
    throw new HTTPException(401, { message: "the token is missing or wrong; send Authorization: Bearer TOKEN" });
  };
}

function requireMethod({ req, env }: Call, method: "GET" | "POST"): void {
  if (req.method === method || (req.method === "HEAD" && method === "GET")) return;
  env.outgoing.setHeader("allow", method);
  throw new HTTPException(405, { message: `this path takes ${method}, not ${req.method}` });
}

export function routesOf(predictor: Predictor, { name, token, log }: RouteOptions): RequestListener {
  const metrics = new ServerMetrics(predictor);
  const guard = guardOf(token);

  const refuse = (error: Error, call: Call): Response => {
    if (error instanceof PredictError || error instanceof HTTPException)
      return send(call, JSON.stringify({ error: error.message }), error.status);
    log(`Warning: a request failed: ${error.stack}`);
    return send(call, JSON.stringify({ error: "the request failed in the server, whose log tells why" }), 500);
  };

  const requireModel = (call: Call, asked: string, method: "GET" | "POST"): void => {
    guard(call);
    if (asked !== name)
      throw new PredictError(404, `there is no model ${quote(asked)}; this server has ${quote(name)}`);
    requireMethod(call, method);
  };

  const predict = async (call: Call, asked: string, version?: string): Promise<Response> => {
    requireModel(call, asked, "POST");
    const { incoming } = call.env;
    requireBodyFits(Number(incoming.headers["content-length"] ?? 0), predictor.limits);
    if ((incoming.headers["content-encoding"] ?? "identity") !== "identity")
      throw new HTTPException(415, { message: "the body is compressed; send it without Content-Encoding" });
    const answer = await predictor.predictJson(incoming, { version });
    return send(call, answer.json, 200, { "recloom-version": encodeURIComponent(answer.version) });
  };

  const app = new Hono<{ Bindings: HttpBindings }>()
    .all("/healthz", async (call) => {
      requireMethod(call, "GET");
      // This path needs no token, so on a server that has one its error must not name a host.
      await predictor.check().catch((error: unknown) => {
        throw token === undefined ? error : new PredictError(503, "the model or its embeddings are unavailable");
      });
      return send(call, '{"status":"ok"}');
    })
    .all("/metrics", async (call) => {
      guard(call);
      requireMethod(call, "GET");
      const { registry } = metrics;
      return send(call, await registry.metrics(), 200, { "content-type": registry.contentType });
    })
    .all("/v1/models/*", async (call) => {
      const [, asked, version, verb] = MODEL_PATH.exec(call.req.path.replace(/%3a/i, ":")) ?? [];
      if (verb === undefined) return call.notFound();
      if (verb === ":predict") {
        const start = performance.now();
        const sent = await predict(call, asked, version).catch((error: Error) => refuse(error, call));
        metrics.answered(call.env.outgoing.statusCode, (performance.now() - start) / 1000);
        return sent;
      }
      requireModel(call, asked, "GET");
      if (!predictor.model) await predictor.check();
      const model = predictor.model as ServedModel;
      requireVersion({ version }, model.version);
      return send(call, JSON.stringify(verb === "/metadata" ? metadataOf(name, model) : statusOf(model)));
    })
    .notFound((call) => {
      guard(call);
      const paths = `/v1/models/${name}:predict, /v1/models/${name}, /healthz or /metrics`;
      throw new PredictError(404, `there is no such path; use ${paths}`);
    })
    .onError(refuse);
  return getRequestListener(app.fetch, { hostname: "localhost", overrideGlobalObjects: false });
}
