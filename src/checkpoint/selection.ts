// Choosing some of a model's tables and layers, for a partial save or a warm start.
import picomatch from "picomatch";
import { InputError } from "../base/errors.js";
import { quote, suggest } from "../base/words.js";
import { withoutMemberPrefix } from "../graph/members.js";
import type { Model } from "../models/model.js";
import { layerOf } from "./tensors.js";

/** Names, or patterns in which `*` stands for any text. A list that is absent chooses all. */
export interface Selection {
  tables?: string[];
  layers?: string[];
}

/**
 * A table is named after a column, which is no path and may hold any character. Spelling each character by its number
 * keeps picomatch from giving a meaning to slashes, dots, brackets and the like.
 */
const literal = (text: string): string => Array.from(text, (one) => `u${one.codePointAt(0)}_`).join("");

export function matchesPattern(pattern: string, name: string): boolean {
  // picomatch takes no empty text, so both sides get a first letter.
  return picomatch.isMatch(`s${literal(name)}`, `s${pattern.split(/\*+/).map(literal).join("*")}`);
}

/** The names of the model's tables or layers that a selection chooses. A layer's name also chooses those under it, in every member. */
export function selectedNames(model: Model, kind: keyof Selection, selection: Selection = {}): string[] {
  const names =
    kind === "tables" ? [...model.embeddings.tables.keys()] : [...new Set(model.network.parameters.map(layerOf))];
  const fits = (pattern: string, name: string): boolean =>
    kind === "tables"
      ? matchesPattern(pattern, name)
      : [name, withoutMemberPrefix(name)].some((one) => matchesPattern(pattern, one) || one.startsWith(`${pattern}.`));
  const unmatched = selection[kind]?.find((pattern) => !names.some((name) => fits(pattern, name)));
  if (unmatched !== undefined)
    throw new InputError(`none of the model's ${kind} matches ${quote(unmatched)}; ${suggest(unmatched, names)}`);
  return names.filter((name) => selection[kind]?.some((pattern) => fits(pattern, name)) ?? true);
}
