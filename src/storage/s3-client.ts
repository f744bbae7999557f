import { isIP } from "node:net";
import type { S3, S3ClientConfig } from "@aws-sdk/client-s3";
import { InputError } from "../base/errors.js";

export const ATTEMPTS = 5;
const CONNECT_MS = 15_000;
export const SILENCE_MS = 60_000;
const NOTICE_SWITCH = "AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED";

/** On Node 20 the SDK announces the needs of its future versions, which says nothing about this run. */
async function createQuietly(config: S3ClientConfig): Promise<S3> {
  const sdk = await import("@aws-sdk/client-s3");
  const before = process.env[NOTICE_SWITCH];
  process.env[NOTICE_SWITCH] = "true";
  try {
    return new sdk.S3(config);
  } finally {
    if (before === undefined) delete process.env[NOTICE_SWITCH];
    else process.env[NOTICE_SWITCH] = before;
  }
}

function parseEndpoint(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url && /^https?:$/.test(url.protocol) && !url.username && !url.password) return url;
  throw new InputError(
    "the S3 endpoint is not an http(s)://host[:port] URL without a password; " +
      "check AWS_ENDPOINT_URL_S3, AWS_ENDPOINT_URL and the profile's endpoint_url",
  );
}

/** A client set up from the standard variables and files, and the store's name for messages. */
export async function createClient(): Promise<{ client: S3; store: string }> {
  const { config: standard } = await createQuietly({});
  const region = await standard.region().catch(() => "us-east-1");
  const configured = await standard.serviceConfiguredEndpoint?.();
  const endpoint = configured ? parseEndpoint(configured) : undefined;
  const client = await createQuietly({
    region,
    followRegionRedirects: endpoint === undefined,
    // A bucket's name cannot be put before such a host. Elsewhere it must be: OSS refuses the path style.
    forcePathStyle: endpoint !== undefined && (isIP(endpoint.hostname) !== 0 || !endpoint.hostname.includes(".")),
    // Many compatible stores refuse the newer checksum headers. The signature still covers each body's SHA-256.
    requestChecksumCalculation: "WHEN_REQUIRED",
    responseChecksumValidation: "WHEN_REQUIRED",
    maxAttempts: ATTEMPTS,
    requestHandler: { connectionTimeout: CONNECT_MS, socketTimeout: SILENCE_MS },
  });
  return { client, store: endpoint?.origin ?? "Amazon S3" };
}
