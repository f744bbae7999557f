import { Command, InvalidArgumentError, Option } from "commander";
import { InputError, RunError } from "../base/errors.js";
import type { ExportOptions } from "../export/options.js";
import type { RowAccess } from "../export/stores/store.js";
import { interruptible } from "./day-options.js";
import { type CommonFlags, wholeNumber, withCommonFlags } from "./options.js";
import { print, reportersOf } from "./output.js";

export interface RowFlags {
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

type StoreFlags<Store extends string> = Partial<
  Record<`${Store}${"Threads" | "Expire"}`, number> &
    Record<`${Store}EmbeddingVersion`, string> &
    Record<`${Store}WriteKv`, boolean>
>;
type ExportFlags = CommonFlags &
  RowFlags &
  StoreFlags<"redis" | "oss"> &
  Omit<ExportOptions, "redis" | "oss" | "access"> & { redisBatchSize?: number; ossPath?: string };

function amount(text: string): number {
  if (!/^(\d+\.?\d*|\.\d+)(e-?\d+)?$/.test(text)) throw new InvalidArgumentError("Give a number.");
  return Number(text);
}

function truth(text: string): boolean {
  if (!/^([01]|true|false)$/i.test(text)) throw new InvalidArgumentError("Give 1 or 0.");
  return /^(1|true)$/i.test(text);
}

const files = (text: string, earlier: string[] = []): string[] => [
  ...earlier,
  ...text.split(",").flatMap((path) => path.trim() || []),
];

const KEY_FLAGS = {
  redisPasswd: ["--redis-passwd <password>", "better set as RECLOOM_REDIS_PASSWD"],
  redisCaFile: ["--redis-ca-file <file>", "the authority that signed the server's certificate"],
  ossEndpoint: ["--oss-endpoint <host>", "such as oss-cn-hangzhou.aliyuncs.com, or an http(s) URL"],
  ossAk: ["--oss-ak <key>", "the access key; better set as OSS_ACCESS_KEY_ID"],
  ossSk: ["--oss-sk <secret>", "the secret key; better set as OSS_ACCESS_KEY_SECRET"],
} as const;

/** The flags of a command that opens a saved model. */
export function withRowFlags(command: Command): Command {
  command
    .optionsGroup("An export's embeddings:")
    .option("--cache-mb <n>", "the most memory for an export's embeddings (default: 1024)", amount)
    .option("--redis-url <host:port>", "where Redis is, if not where the export says")
    .option(...KEY_FLAGS.redisPasswd)
    .option(...KEY_FLAGS.redisCaFile)
    .option("--redis-timeout <seconds>", "how long to wait for Redis (default: 2)", amount);
  return withBucketFlags(command);
}

export function withBucketFlags(command: Command): Command {
  return command
    .optionsGroup("A run, an export or embeddings in a bucket:")
    .option(...KEY_FLAGS.ossEndpoint)
    .option(...KEY_FLAGS.ossAk)
    .option(...KEY_FLAGS.ossSk)
    .option("--oss-timeout <seconds>", "how long to wait for the bucket (default: 10)", amount)
    .optionsGroup("Options:");
}

export function rowAccessOf(flags: RowFlags): RowAccess {
  const { redisUrl, redisPasswd, redisCaFile, redisTimeout, ossEndpoint, ossAk, ossSk, ossTimeout } = flags;
  return {
    cacheMb: flags.cacheMb,
    redis: { url: redisUrl, password: redisPasswd, caFile: redisCaFile, timeoutSeconds: redisTimeout },
    oss: { endpoint: ossEndpoint, accessKey: ossAk, secretKey: ossSk, timeoutSeconds: ossTimeout },
  };
}

function storesOf(flags: ExportFlags, command: Command): Pick<ExportOptions, "redis" | "oss" | "access"> {
  const { redisUrl: url, ossPath: path, redisBatchSize: batchSize } = flags;
  const access = rowAccessOf(flags);
  // Without --oss-path, the keys are for a run or an export folder in a bucket.
  const hasKeysOnly =
    !path && [flags.modelDir, flags.checkpointPath, flags.exportDir].some((one) => one?.includes("://"));
  const optionsOf = (store: "redis" | "oss", place: string | undefined, placeFlag: string): object => {
    // Scripts pass every flag, with a default number or an empty text for those that they do not use.
    const idle = command.options.find(
      (option) => option.name().startsWith(store) && command.getOptionValue(option.attributeName()) && !option.parseArg,
    );
    if (idle && !place && !(store === "oss" && hasKeysOnly))
      throw new InputError(`--${idle.name()} has no effect without ${placeFlag}; add that`);
    return {
      ...access[store],
      threads: flags[`${store}Threads`],
      expireHours: flags[`${store}Expire`],
      embeddingVersion: flags[`${store}EmbeddingVersion`] || undefined,
      writeKv: flags[`${store}WriteKv`],
    };
  };
  const [redis, oss] = [optionsOf("redis", url, "--redis-url"), optionsOf("oss", path, "--oss-path")];
  return {
    redis: url ? { ...redis, url, batchSize } : undefined,
    oss: path ? { ...oss, path } : undefined,
    access: hasKeysOnly ? access : undefined,
  };
}

/** Following has no other end, so being stopped is a success. */
function untilStopped<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const stop = new AbortController();
  for (const name of ["SIGINT", "SIGTERM"])
    process.once(name, () => stop.abort(new RunError(`${name} came before the export was whole, so there is none`)));
  return work(stop.signal);
}

async function run(flags: ExportFlags, command: Command): Promise<void> {
  const stores = storesOf(flags, command);
  const [{ describeResult }, { exportModel }] = await Promise.all([
    import("../export/export.js"),
    import("../tools/export.js"),
  ]);
  const options = { ...flags, ...stores, exportDoneFile: flags.exportDoneFile || undefined, ...reportersOf(flags) };
  const result = await (flags.follow ? untilStopped : interruptible)((signal) => exportModel({ ...options, signal }));
  if (result) print(flags, result, describeResult(result));
}

export const exportCommand = withCommonFlags(
  new Command("export")
    .description("write a model for serving, with its tables in files, Redis or a bucket")
    .requiredOption("--export-dir <folder>", "the model goes to FOLDER/VERSION")
    .option("--model-dir <run>", "the run folder")
    .option("--pipeline-config-path <file>", "or a config that names it")
    .option("--checkpoint-path <folder>", "one checkpoint (default: the run's latest)")
    .option("--model-version <name>", "default: the embeddings' version if given, else Unix seconds")
    .option("--model-name <name>", "names the embeddings in Redis or a bucket (default: the run folder's name)")
    .addOption(new Option("--quantize <type>", "store smaller embeddings").choices(["fp16", "int8"]))
    .option("--saved-model", "write a TensorFlow SavedModel beside model.onnx")
    .option("--asset-files <a,b>", "files to copy into assets/", files)
    .option("--assets-extra <a,b>", "files to copy into assets.extra/", files)
    .option("--clear-export [1|0]", "remove the exports that the export folder holds", truth)
    .option("--export-done-file <name>", "last of all, write ExportDone to this file in the export")
    .option("--verbose [1|0]", "name every file written", truth)
    // How EasyRec's flag library turns a switch off.
    .addOption(new Option("--noclear-export").hideHelp().implies({ clearExport: false }))
    .addOption(new Option("--noverbose").hideHelp().implies({ verbose: false })),
  ["set", "threads"],
)
  .optionsGroup("Tables in Redis:")
  .option("--redis-url <host:port>", "or redis://[user@]host:port[/db]; rediss:// for TLS")
  .option(...KEY_FLAGS.redisPasswd)
  .option(...KEY_FLAGS.redisCaFile)
  .option("--redis-threads <n>", "connections; 0 chooses (default: 0)", wholeNumber)
  .option("--redis-batch-size <n>", "keys in a pipelined batch (default: 256)", wholeNumber)
  .option("--redis-timeout <seconds>", "how long to wait for an answer (default: 600)", amount)
  .option("--redis-expire <hours>", "how long the embeddings last; 0 is for ever (default: 24)", amount)
  .option("--redis-embedding-version <name>", "the embeddings' version (default: the export's)")
  .option("--redis-write-kv <1|0>", "0 uses embeddings that are already there (default: 1)", truth)
  .option("--follow", "go on to push the run's bases and deltas, and renew the embeddings")
  .optionsGroup("Tables in OSS or S3:")
  .option("--oss-path <url>", "oss://bucket/folder or s3://bucket/folder")
  .option(...KEY_FLAGS.ossEndpoint)
  .option(...KEY_FLAGS.ossAk)
  .option(...KEY_FLAGS.ossSk)
  .option("--oss-threads <n>", "parts uploaded at a time (default: 10)", wholeNumber)
  .option("--oss-timeout <seconds>", "the longest silence before a retry (default: 10)", amount)
  .option(
    "--oss-expire <hours>",
    "how long the embeddings last, rounded up to days; 0 is for ever (default: 24)",
    amount,
  )
  .option("--oss-embedding-version <name>", "the embeddings' version (default: the export's)")
  .option("--oss-write-kv <1|0>", "0 uses embeddings that are already there (default: 1)", truth)
  .action(run);
