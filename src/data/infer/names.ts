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
  "count|cnt|amount|quantity|price|cost|revenue|salary|income|balance|budget|score|views|clicks|followers|population|" +
  "duration|length|width|height|distance|latency|age";
/** What a user does with an item. `has_liked` and `avg_watch_time` tell of the past, so only whole names count. */
const OUTCOME = new RegExp(
  [
    "^(is_|did_)?(click|like|dislike|hate|favou?rite|collect|follow|comment|share|forward|long_view|finish)(e?d)?$",
    "^(is_|did_)?((add(ed)?_to_)?cart|buy|bought|purchased?|ordered|conversion|converted)$",
    `^((play|watch|view|dwell|stay|listen)_?(time|duration|ratio)|time_spent|time_on_page)(_(${UNIT}|s))?$`,
  ].join("|"),
);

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

/** Whether the name is that of a user's response, such as `is_like` or `play_time_ms`. */
export function isOutcomeName(column: string): boolean {
  return OUTCOME.test(plainName(column));
}

/** What numbered columns such as `feat0` and `feat17` share. The names of a file without a header say nothing. */
export function seriesOf(column: string): string | undefined {
  const name = plainName(column);
  return /\d/.test(name) && !/^(column_)?\d+$/.test(name) ? name.replace(/\d+/g, "#") : undefined;
}
