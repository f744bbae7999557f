// The columns that have a role in the log, such as the user or the weight.
import { sum } from "../../base/arrays.js";
import { InputError } from "../../base/errors.js";
import { defined } from "../../base/objects.js";
import { option } from "../../base/option-names.js";
import { quote } from "../../base/words.js";
import { requireColumn } from "../../data/columns.js";
import type { DataFile } from "../../data/data-file.js";
import { numbersIn } from "../../data/infer/column-type.js";
import type { DataConfig } from "../../data/settings.js";

const ROLES = ["user", "item", "timestamp", "weight", "group"] as const;

export type Roles = Pick<DataConfig, (typeof ROLES)[number]>;

/** The roles that the config or the file's format gives, with the columns' names as the file spells them. */
export function findRoles(file: DataFile, configured: Roles | undefined): Roles {
  const roles = { ...configured, weight: configured?.weight ?? file.defaults?.weight };
  const find = (role: keyof Roles): string | undefined =>
    roles[role] && requireColumn(file, roles[role], `data.${role}`);
  const found: Roles = defined(Object.fromEntries(ROLES.map((role) => [role, find(role)])));
  const events = (["user", "item", "timestamp"] as const).filter((role) => found[role] !== undefined);
  for (const role of events) {
    const first = events.find((other) => found[other] === found[role]) ?? role;
    if (first !== role)
      throw new InputError(
        `${option(`data.${first}`)} and ${option(`data.${role}`)} both name ${quote(found[role] as string)}; give each its own column`,
      );
  }
  return found;
}

/** A missing weight is 1. A bad one is reported when its row is read. */
export function meanWeightOf(cells: readonly string[]): number {
  const weights = numbersIn(cells).filter((weight) => weight >= 0);
  return (sum(weights) + cells.length - weights.length) / cells.length || 1;
}
