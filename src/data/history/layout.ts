// Where a history's values lie: in the rows that it is made from, in its events, and among the model's assets.
import { type Assets, sharedWords } from "../assets.js";
import type { DataSchema } from "../schema/data-schema.js";
import { recordFields } from "../schema/fields.js";
import { extraWords } from "../schema/record-words.js";
import { type EventStore, KEY_WORDS } from "./event-store.js";
import type { History } from "./history.js";
import { joinsFromItem } from "./join-chain.js";

/** The columns whose values an event holds after its key: the item, and the attributes that cannot be looked up by it. */
export function eventColumns({ joins = [], item }: DataSchema, { lists }: History): string[] {
  return lists.map(({ of }) => of).filter((name) => !joinsFromItem(joins, item as string, name));
}

export function eventWordsOf(schema: DataSchema, history: History): number {
  return KEY_WORDS + 2 * eventColumns(schema, history).length;
}

/** Where the records of a schema have an id column's value, or its list's cell. */
export function wordOf(schema: DataSchema, column: string): number {
  return recordFields(schema, "predict").find(({ name }) => name === column)?.word as number;
}

/** Where the records of a schema have the user and the time. */
export function keyWordsOf(schema: DataSchema): [user: number, time: number] {
  return [wordOf(schema, schema.user as string), extraWords(schema).time];
}

const assetNames = (number: number): [events: string, index: string] => [
  `history-${number}`,
  `history-${number}-index`,
];

/** The events of the schema's history with this number. There are none before a run's first pass. */
export function storeOf(schema: DataSchema, number: number, assets: Assets): EventStore {
  const [events, index] = assetNames(number).map((name) => assets.get(name) ?? sharedWords(0));
  return {
    events,
    index: index as Int32Array,
    eventWords: eventWordsOf(schema, schema.histories?.[number] as History),
  };
}

export function assetsOf(stores: readonly EventStore[]): Assets {
  return new Map(
    stores.flatMap(({ events, index }, number) => assetNames(number).map((name, at) => [name, [events, index][at]])),
  );
}
