// Gives each row its user's latest items, and their attributes, from the events that are strictly earlier than the row.
import { grown } from "../../base/arrays.js";
import { compareEvents } from "../../native/history/events.js";
import type { Kernels } from "../../native/kernels.js";
import { ListCell } from "../../native/scan/constants.js";
import { setList } from "../../native/scan/record.js";
import { timeAt } from "../../native/scan/values/times.js";
import type { Assets } from "../assets.js";
import type { IdColumn } from "../column-types.js";
import { blankRecord } from "../fill/blank.js";
import type { ColumnSource } from "../fill/column-source.js";
import type { DataSchema } from "../schema/data-schema.js";
import { EventFinder, type FoundEvents } from "./event-finder.js";
import { EventWord, KEY_WORDS, LATEST } from "./event-store.js";
import type { History } from "./history.js";
import { JoinedAttribute } from "./joined-attribute.js";
import { eventColumns, keyWordsOf, storeOf, wordOf } from "./layout.js";

/** One of the lists beside that of the items. */
interface Attribute {
  /** The id of a missing value. */
  missing: Int32Array;
  /** Where an event holds it, or else the side table that does. */
  source: number | JoinedAttribute;
}

/**
 * Its records come first in the words that it returns, and hold only the lists' cells. Then comes each list in turn,
 * with the ids of all rows together, so that one call can look up the attributes of a whole batch.
 */
class HistorySource implements ColumnSource {
  readonly schema: DataSchema;
  readonly columns: string[];
  readonly #finder: EventFinder;
  readonly #eventWords: number;
  readonly #attributes: Attribute[];
  /** Where the rows have the user and the time, and the cell of their own list of items. */
  readonly #keyWords: [number, number];
  readonly #ownWord: number;
  #keys = new Int32Array(0);
  /** For each key, the start of the first row that has it. */
  #rowStarts = new Int32Array(0);
  #words = new Int32Array(0);

  constructor(model: DataSchema, history: History, number: number, assets: Assets, kernels: Kernels) {
    this.columns = history.lists.map(({ column }) => column);
    const columns = this.columns.map((name) => model.columns.find((one) => one.name === name) as IdColumn);
    this.schema = { header: this.columns, columns, labels: [], valueEncoding: model.valueEncoding };
    const store = storeOf(model, number, assets);
    this.#finder = new EventFinder(store, history.length, kernels);
    this.#eventWords = store.eventWords;
    this.#keyWords = keyWordsOf(model);
    this.#ownWord = wordOf(model, this.columns[0]);
    const inEvents = eventColumns(model, history);
    this.#attributes = history.lists.slice(1).map(({ of }, at) => ({
      missing: missingIdOf(this.schema, columns[1 + at]),
      source: inEvents.includes(of)
        ? KEY_WORDS + 2 * inEvents.indexOf(of)
        : new JoinedAttribute(model, of, assets, kernels),
    }));
  }

  find(records: Int32Array, starts: Int32Array, found: Int32Array): Int32Array {
    const keys = this.#findKeys(records, starts, found);
    const events = this.#finder.find(this.#keys.subarray(0, keys * KEY_WORDS));
    const recordWords = 2 * this.columns.length;
    let total = 0;
    for (let key = 0; key < keys; key++) total += this.#lengthOf(records, events, key);
    const [firstItem, listWords] = [keys * recordWords, 2 * total];
    this.#words = grown(this.#words, firstItem + this.columns.length * listWords);
    const words = this.#words;
    const listAt = (list: number): Int32Array =>
      words.subarray(firstItem + list * listWords, firstItem + (list + 1) * listWords);
    for (const [at, { missing }] of this.#attributes.entries()) fillWithId(listAt(1 + at), missing);

    for (let key = 0, item = firstItem; key < keys; key++) {
      const [start, length] = [key * recordWords, this.#lengthOf(records, events, key)];
      for (let list = 0; list < this.columns.length; list++)
        setList(words, start + 2 * list, item + list * listWords - start, length);
      if (this.#hasOwnItems(records, this.#rowStarts[key])) this.#copyOwnItems(records, events, key, item, listWords);
      else this.#copyEvents(events, key, item, listWords);
      item += 2 * length;
    }
    for (const [at, { source }] of this.#attributes.entries())
      if (source instanceof JoinedAttribute) source.lookUp(listAt(0), listAt(1 + at));
    for (let row = 0; row < starts.length; row++) found[row] *= recordWords;
    return words;
  }

  /** Sets `found` to the number of each row's key. The candidates of a request share one. Returns how many there are. */
  #findKeys(records: Int32Array, starts: Int32Array, found: Int32Array): number {
    this.#keys = grown(this.#keys, starts.length * KEY_WORDS);
    this.#rowStarts = grown(this.#rowStarts, starts.length);
    const [keys, [user, time]] = [this.#keys, this.#keyWords];
    let count = 0;
    for (let row = 0; row < starts.length; row++) {
      const [start, at] = [starts[row], count * KEY_WORDS];
      const hasTime = !Number.isNaN(timeAt(records, start + time));
      for (let word = 0; word < 2; word++) {
        keys[at + EventWord.user + word] = records[start + user + word];
        keys[at + EventWord.time + word] = hasTime ? records[start + time + word] : LATEST[word];
      }
      const isRepeat =
        row > 0 &&
        compareEvents(keys, at, keys, at - KEY_WORDS, KEY_WORDS) === 0 &&
        !this.#hasOwnItems(records, start) &&
        !this.#hasOwnItems(records, starts[row - 1]);
      if (!isRepeat) this.#rowStarts[count++] = start;
      found[row] = count - 1;
    }
    return count;
  }

  #hasOwnItems(records: Int32Array, start: number): boolean {
    return records[start + this.#ownWord + ListCell.offset] !== 0;
  }

  #lengthOf(records: Int32Array, events: FoundEvents, key: number): number {
    const start = this.#rowStarts[key];
    return this.#hasOwnItems(records, start) ? records[start + this.#ownWord + ListCell.count] : events.counts[key];
  }

  #copyEvents({ words: events, starts, counts }: FoundEvents, key: number, item: number, listWords: number): void {
    const words = this.#words;
    for (let at = 0; at < counts[key]; at++) {
      const event = starts[key] + at * this.#eventWords;
      words[item + 2 * at] = events[event + EventWord.item];
      words[item + 2 * at + 1] = events[event + EventWord.item + 1];
      this.#copyAttributes(events, event, item + 2 * at, listWords);
    }
  }

  /** An attribute that only the log has is known for those items that are in the user's saved history too. */
  #copyOwnItems(records: Int32Array, events: FoundEvents, key: number, item: number, listWords: number): void {
    const cell = this.#rowStarts[key] + this.#ownWord;
    const [first, length] = [this.#rowStarts[key] + records[cell + ListCell.offset], records[cell + ListCell.count]];
    this.#words.set(records.subarray(first, first + 2 * length), item);
    if (this.#eventWords === KEY_WORDS + 2) return;
    for (let own = item; own < item + 2 * length; own += 2) {
      for (let at = 0; at < events.counts[key]; at++) {
        const event = events.starts[key] + at * this.#eventWords;
        if (compareEvents(events.words, event + EventWord.item, this.#words, own, 2) === 0)
          this.#copyAttributes(events.words, event, own, listWords);
      }
    }
  }

  /** Copies those that the event holds. `item` is the word of its item in the list of items. */
  #copyAttributes(events: Int32Array, event: number, item: number, listWords: number): void {
    for (let at = 0; at < this.#attributes.length; at++) {
      const { source } = this.#attributes[at];
      if (typeof source !== "number") continue;
      const target = item + (1 + at) * listWords;
      this.#words[target] = events[event + source];
      this.#words[target + 1] = events[event + source + 1];
    }
  }
}

function missingIdOf(schema: DataSchema, { name, encoding }: IdColumn): Int32Array {
  return blankRecord({ ...schema, columns: [{ name, type: "id", encoding }] });
}

function fillWithId(ids: Int32Array, [low, high]: Int32Array): void {
  for (let at = 0; at < ids.length; at += 2) {
    ids[at] = low;
    ids[at + 1] = high;
  }
}

/** One source for each of the schema's histories. */
export function historySources(schema: DataSchema, assets: Assets, kernels: Kernels): ColumnSource[] {
  return (schema.histories ?? []).map((history, number) => new HistorySource(schema, history, number, assets, kernels));
}
