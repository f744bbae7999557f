import type { Join } from "../join/join.js";

/** The joins that lead from the item to a column, in order. Undefined if the item alone does not decide its value. */
export function joinsFromItem(joins: readonly Join[], item: string, column: string): Join[] | undefined {
  const last = joins.find(({ columns }) => columns.some((one) => one.column === column));
  if (!last) return undefined;
  const keys = last.keys.map((key) => key.column);
  if (keys.length === 1 && keys[0] === item) return [last];
  const earlier = joins.slice(0, joins.indexOf(last));
  const chains = keys.map((key) => joinsFromItem(earlier, item, key));
  const [chain] = chains;
  return chain && chains.every((other) => other?.at(-1) === chain.at(-1)) ? [...chain, last] : undefined;
}
