// How errors and warnings name an option. A program is told the library's name for it, such as `exportDir`, and the
// user of the command line is told the flag. The name is chosen as the message is written, so the finished message is
// a plain string that can be wrapped, or sent to another thread or rank.
import { getEnvironmentData, setEnvironmentData } from "node:worker_threads";

type StoreOption = "timeoutSeconds" | "threads" | "expireHours" | "embeddingVersion" | "writeKv";

/** The library's options, and the config keys, for which the command line has a flag. */
export type OptionName =
  // train, evaluate and predict
  | ("out" | "resume" | "overwrite" | "checkpoint" | "threads" | "profile" | "keep" | "by" | "dump")
  | (
      | "data.eval"
      | "data.label"
      | "data.user"
      | "data.item"
      | "data.timestamp"
      | "data.group"
      | "data.join"
      | "model.type"
      | "train.device"
    )
  // recommend and similar
  | "k"
  // exportModel
  | ("exportDir" | "modelDir" | "pipelineConfigPath" | "checkpointPath" | "modelName" | "modelVersion")
  | ("wholeModel" | "savedModelModes")
  | ("quantize" | "index" | "clearExport" | "exportDoneFile" | "follow" | "gate" | "cacheMb")
  | `redis.${StoreOption | "url" | "password" | "caFile" | "batchSize"}`
  | `oss.${StoreOption | "path" | "endpoint" | "accessKey" | "secretKey"}`
  // serve
  | ("ranker" | "candidates" | "context")
  | ("port" | "host" | "token" | "maxBodyBytes" | "maxInstances" | "maxQueue" | "versions" | "models")
  // convert
  | ("to" | "layout" | "linePerSample" | "dropRemainder")
  // embeddings
  | ("table" | "ids")
  // criteoNpy and multihot
  | ("rank" | "worldSize" | "memoryMb" | "seed" | "shuffle" | "keepOrder" | "frequencyThreshold" | "skipBadRows")
  | ("numEmbeddingsPerFeature" | "multiHotSizes" | "distribution" | "scratch");

/** What a command line calls the options. */
export interface FlagNames {
  options: Record<OptionName, string>;
  /** The flag that sets any config key. */
  setKey: string;
}

// Node copies environment data into each worker thread that is started later.
const FLAG_NAMES = "recloom.flagNames";

const flagNames = (): FlagNames | undefined => getEnvironmentData(FLAG_NAMES) as FlagNames | undefined;

/** Makes this process's messages name flags. Only the command line's entry point calls it. */
export function useFlagNames(names: FlagNames): void {
  setEnvironmentData(FLAG_NAMES, names);
}

/**
 * An option as a message names it, with a value if one is given: `model.type: "dcnv2"` for a program. Call it where the
 * message is made, since a module's constants are made before the command line has said what its flags are.
 */
export function option(name: OptionName, value?: string | number): string {
  const flag = flagNames()?.options[name];
  if (flag !== undefined) return value === undefined ? flag : `${flag} ${value}`;
  return value === undefined ? `\`${name}\`` : `\`${name}: ${JSON.stringify(value)}\``;
}

/** A switch that is on by default, as a message advises turning it off. Its flag does just that. */
export function switchedOff(name: OptionName): string {
  return flagNames()?.options[name] ?? `\`${name}: false\``;
}

/** A config key with a value, as a message advises it: `data.bad_rows = "skip"` for a program. */
export function setting(key: string, value: string | number | boolean): string {
  const flag = flagNames()?.setKey;
  if (flag === undefined) return `\`${key} = ${JSON.stringify(value)}\``;
  // A value that is not a plain word needs TOML's quotes, and those need the shell's.
  const assignment = `${key}=${/^\w[\w.-]*$/.test(String(value)) ? value : JSON.stringify(value)}`;
  return `${flag} ${/^[\p{L}\p{N}_.=-]+$/u.test(assignment) ? assignment : `'${assignment.replaceAll("'", "'\\''")}'`}`;
}
