// Flags that say how to reach a model or its embeddings in Redis or a bucket.
import type { Command } from "commander";
import type { RowAccess } from "../../export/stores/store.js";
import { decimalNumber } from "./common.js";

export interface AccessFlags {
  redisUrl?: string;
  redisPasswd?: string;
  redisCaFile?: string;
  redisTimeout?: number;
  ossEndpoint?: string;
  ossAk?: string;
  ossSk?: string;
  ossTimeout?: number;
  cacheMb?: number;
}

export const KEY_FLAGS = {
  redisPasswd: ["--redis-passwd <password>", "better set as RECLOOM_REDIS_PASSWD"],
  redisCaFile: ["--redis-ca-file <file>", "the authority that signed the server's certificate"],
  ossEndpoint: ["--oss-endpoint <host>", "such as oss-cn-hangzhou.aliyuncs.com, or an http(s) URL"],
  ossAk: ["--oss-ak <key>", "the access key; better set as OSS_ACCESS_KEY_ID"],
  ossSk: ["--oss-sk <secret>", "the secret key; better set as OSS_ACCESS_KEY_SECRET"],
} as const;

/** The flags of a command that opens a saved model. */
export function withAccessFlags(command: Command): Command {
  command
    .optionsGroup("An export's embeddings:")
    .option("--cache-mb <n>", "the most memory for an export's embeddings (default: 1024)", decimalNumber)
    .option("--redis-url <host:port>", "where Redis is, if not where the export says")
    .option(...KEY_FLAGS.redisPasswd)
    .option(...KEY_FLAGS.redisCaFile)
    .option("--redis-timeout <seconds>", "how long to wait for Redis (default: 2)", decimalNumber);
  return withBucketFlags(command);
}

export function withBucketFlags(command: Command): Command {
  return command
    .optionsGroup("A run, an export or embeddings in a bucket:")
    .option(...KEY_FLAGS.ossEndpoint)
    .option(...KEY_FLAGS.ossAk)
    .option(...KEY_FLAGS.ossSk)
    .option("--oss-timeout <seconds>", "how long to wait for the bucket (default: 10)", decimalNumber)
    .optionsGroup("Options:");
}

export function accessOf(flags: AccessFlags): RowAccess {
  const { redisUrl, redisPasswd, redisCaFile, redisTimeout, ossEndpoint, ossAk, ossSk, ossTimeout } = flags;
  return {
    cacheMb: flags.cacheMb,
    redis: { url: redisUrl, password: redisPasswd, caFile: redisCaFile, timeoutSeconds: redisTimeout },
    oss: { endpoint: ossEndpoint, accessKey: ossAk, secretKey: ossSk, timeoutSeconds: ossTimeout },
  };
}
