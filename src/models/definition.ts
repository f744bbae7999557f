// A model of the user's own.
import { InputError } from "../base/errors.js";
import { keyPath, quote, suggest } from "../base/words.js";
import type { Ops, Tensor } from "../graph/ops.js";
import { type ModelSettings, modelKeys } from "./catalog.js";
import type { ModelInputs } from "./inputs.js";

/** A model: the graph from features to outputs. `Own` is the type of the settings that it declares. */
export interface ModelDefinition<Own extends object = object> {
  /** Whether every embedding ends in wide weights. Default false. */
  wide?: boolean;
  /** Its own settings, with their defaults. The config's `model.settings` changes them. */
  settings?: Own;
  /**
   * Returns `inputs.outputWidth` values for each example, such as a logit for each binary label. It runs before the
   * first step; the graph is saved with the model.
   */
  build(ops: Ops, inputs: ModelInputs, settings: ModelSettings & Own): Tensor;
}

const typeOf = (value: unknown): string => (Array.isArray(value) ? "list" : typeof value);

/** The definition's own settings, with the config's values in place of their defaults. */
export function ownSettings({ settings = {} }: ModelDefinition, configured: ModelSettings["settings"] = {}): object {
  const defaults = new Map(Object.entries(settings));
  // `build` gets both kinds of setting in one object, where the default would hide the config's value.
  const taken = ["type", ...modelKeys("custom")].find((key) => defaults.has(key));
  if (taken !== undefined)
    throw new InputError(`the model declares the setting ${quote(taken)}, which model.${taken} already is; rename it`);
  for (const [key, value] of Object.entries(configured)) {
    const path = keyPath(["model", "settings", key]);
    if (!defaults.has(key)) {
      const remedy =
        defaults.size > 0 ? suggest(key, [...defaults.keys()]) : "declare it in the definition's `settings`";
      throw new InputError(`${path} is no setting of this model; ${remedy}`);
    }
    const expected = typeOf(defaults.get(key));
    if (typeOf(value) !== expected)
      throw new InputError(
        `${path} is ${JSON.stringify(value)}; give a value of the type ${expected}, like its default`,
      );
  }
  return { ...settings, ...configured };
}
