// Merges a preset, a config file, RecSDK's environment variables and the command line's flags. The later ones win.
import { launchOf } from "../../base/launcher.js";
import type { Table } from "../../base/objects.js";
import type { Log } from "../../base/words.js";
import { mergeConfigs } from "../../config/read.js";
import type { Config } from "../../config/schema.js";
import { validateConfig } from "../../config/schema.js";
import { resolveModel } from "../../models/catalog.js";
import { slotNames } from "../../optim/optimizer.js";
import { resolveOptimizers } from "../../optim/settings.js";
import { type KeyValues, VARIABLES, Variable } from "./environment.js";
import { type DataOutline, firstIdColumn, outlineData, presetFeatures } from "./preset-data.js";
import { type Preset, type PresetName, presetConfig, presetNamed, TUNED_BATCH, TUNED_RATES } from "./presets.js";

export interface PresetOptions {
  /** Wins over the preset. */
  config?: Config;
  /** Wins over the environment too, as flags do. */
  overrides?: Config;
  /** Where RecSDK's variables are read. Default `process.env`. */
  env?: NodeJS.ProcessEnv;
  /** Is told each variable that takes effect, and warned of settings that do not suit the data. */
  log?: Log;
}

const TUNED_ROWS = 1e9;

function valueAt(config: Config, key: string): unknown {
  return key.split(".").reduce<unknown>((table, part) => (table as Table | undefined)?.[part], config);
}

function withValue(table: Table, [part, ...rest]: string[], value: unknown): Table {
  const { [part]: before = {}, ...others } = table;
  const inner = rest.length > 0 ? withValue(before as Table, rest, value) : value;
  return inner === undefined || (rest.length > 0 && Object.keys(inner as Table).length === 0)
    ? others
    : { ...others, [part]: inner };
}

function describe(settings: [string, KeyValues[string]][]): string {
  return settings
    .map(([key, value]) => (value === undefined ? `no ${key}` : `${key} = ${JSON.stringify(value)}`))
    .join(", ");
}

/** The size of an embedding in memory: its weights, their optimizer slots, and its key. */
function embeddingBytes({ model, optimizer }: Config): number {
  return 4 * resolveModel(model).embedding_dim * (1 + slotNames(resolveOptimizers(optimizer).sparse).length) + 16;
}

function warnOfScale({ optimizer, train, schedule }: Config, data: DataOutline | undefined, log: Log): void {
  const { batch_size: batch = 1, epochs = Number.POSITIVE_INFINITY, steps = Number.POSITIVE_INFINITY } = train ?? {};
  const rows = data?.rows ?? Number.POSITIVE_INFINITY;
  const { dense, sparse } = TUNED_RATES;
  const hasTunedRates = optimizer?.dense?.lr === dense || optimizer?.sparse?.lr === sparse;
  if (hasTunedRates && (batch < TUNED_BATCH || rows < TUNED_ROWS))
    log(
      `Warning: the SGD rates ${dense} and ${sparse} were tuned for a global batch of 55,296 and billions of rows; on less, set DENSE_LR and SPARSE_LR lower, or OPTIMIZER=adagrad.`,
    );
  const length = Math.min(steps, epochs * Math.ceil(rows / batch));
  const warmUp = schedule?.warmup_steps ?? 0;
  if (length < warmUp)
    log(
      `Warning: the run ends at about step ${length}, within a warm-up of ${warmUp} steps, so its rates stay low; set WARM_STEPS (in rows) or schedule.warmup_steps.`,
    );
}

/** `embeddingsInMemory` is a task file's limit for each rank. */
export async function mergePreset(
  preset: Preset,
  options: PresetOptions,
  embeddingsInMemory?: number,
): Promise<Config> {
  const { env = process.env, log = () => {} } = options;
  const launch = launchOf({ ...process.env, ...env });
  const flags = validateConfig(options.overrides ?? {});
  let file = validateConfig(options.config ?? {});
  const current = (base = preset): Config =>
    mergeConfigs(presetConfig(base, mergeConfigs(file, flags), launch.size), file, flags);
  let opened: Promise<DataOutline | undefined> | undefined;
  const outline = (): Promise<DataOutline | undefined> => {
    opened ??= outlineData(current());
    return opened;
  };

  for (const [name, effect] of Object.entries(VARIABLES)) {
    const text = env[name]?.trim();
    if (!text) continue;
    const config = current();
    const settings = await effect(new Variable(name, text), {
      launch,
      config,
      flags,
      embeddingsInMemory,
      embeddingBytes: embeddingBytes(config),
      firstIdColumn: async () => firstIdColumn(config, await outline()),
    });
    if (typeof settings === "string") {
      log(`${name}=${text}: ${settings}.`);
      continue;
    }
    const effective = Object.entries(settings).filter(([key]) => valueAt(flags, key) === undefined);
    for (const [key, value] of effective) file = withValue(file, key.split("."), value);
    if (effective.length > 0) log(`${name}=${text}: ${describe(effective)}.`);
  }

  const data = await outline();
  const merged = current(data?.isStream ? { ...preset, epochs: 1 } : preset);
  const config = data ? mergeConfigs({ features: presetFeatures(merged, data) }, merged) : merged;
  warnOfScale(config, data, log);
  return config;
}

/** The config that `train --preset` trains with. It looks into the training data, to see its layout. */
export async function applyPreset(name: PresetName, options: PresetOptions = {}): Promise<Config> {
  return mergePreset(presetNamed(name), options);
}
