// What a column's name suggests. It decides only where the values leave room for doubt.
import { foldName } from "../column-names.js";

export type NameHint =
  /** It says outright that the values identify something: `user_id`, `sku`, `item`. */
  | "id"
  /** Whole numbers under it are usually codes: `zip`, `category`, `C14`. */
  | "code"
  | "amount"
  | "time"
  /** A counter of rows that a tool has added. */
  | "counter";

const ENTITY =
  "user|item|ad|site|app|product|customer|movie|session|device|campaign|advertiser|creative|publisher|shop|store";
const UNIT = "ms|secs?|seconds|mins?|minutes|hours|days|bytes|[kmg]b|km|kg|cents|usd";
const QUANTITY =
  "count|cnt|amount|price|cost|revenue|salary|views|clicks|duration|length|width|height|distance|latency|age";

/** The first that matches holds, so `num_types` is an amount, and `created_at_ms` a time. */
const HINTS: [NameHint, RegExp][] = [
  ["counter", /^(row_?(num|number)|unnamed:_0|__index_level_0__)$/],
  ["amount", /^(n|num|count|total)_/],
  ["id", new RegExp(`(^|[^a-z])(id|uid|uuid|sku)s?(_?\\d+|_hash)?$|(${ENTITY})ids?$|^(${ENTITY})$`)],
  ["amount", new RegExp(`(^|_)(${QUANTITY})(_(${UNIT}))?$`)],
  ["code", /(^|[^a-z])(code|zip|zipcode|key|type|category|pos|slot|model|domain|brand|ip)s?$/],
  ["code", /^(c|cat)_?\d+$|^(os|channel|city|region|country|gender|occupation)$/],
  ["code", /^(hour|hour_of_day|[wm]day|weekday|day_?of_?week|month)$/],
  ["time", /(^|[^a-z])(time|timestamp|ts|date|datetime|dt|at|epoch)($|[^a-z])/],
  ["amount", new RegExp(`_(${UNIT})$`)],
];

/** In lower case, with `_` between the words of a name such as `userId`. */
export function plainName(column: string): string {
  return foldName(column.replace(/([a-z])([A-Z])/g, "$1_$2"));
}

export function hintOf(column: string): NameHint | undefined {
  const name = plainName(column);
  return HINTS.find(([, pattern]) => pattern.test(name))?.[0];
}

/** What numbered columns such as `feat0` and `feat17` share. The names of a file without a header say nothing. */
export function seriesOf(column: string): string | undefined {
  const name = plainName(column);
  return /\d/.test(name) && !/^(column_)?\d+$/.test(name) ? name.replace(/\d+/g, "#") : undefined;
}
