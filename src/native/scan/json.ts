// JSON as data is written: integers of any size stay exact, and NaN and Infinity are numbers, as in Python.
import { MAX_JSON_DEPTH } from "./constants.js";
import type { Value } from "./record-writer.js";

/** `offset` counts characters. */
export class JsonError extends Error {
  constructor(
    message: string,
    readonly offset: number,
  ) {
    super(message);
  }
}

const NUMBER = /-?(?:0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?/y;
const WORDS = Object.entries({ true: true, false: false, null: null, NaN, Infinity, "-Infinity": -Infinity });
/** A longer integer is no id, and reads as any other number does. */
const MAX_DIGITS = 64;

class Parser {
  #at = 0;

  constructor(private readonly text: string) {}

  all(): Value {
    const value = this.#value(0);
    if (this.#peek() !== undefined) this.#fail("nothing more");
    return value;
  }

  #fail(expected: string): never {
    const found = this.#at < this.text.length ? JSON.stringify(this.text.slice(this.#at, this.#at + 12)) : "the end";
    throw new JsonError(`expected ${expected}, but found ${found}`, this.#at);
  }

  #peek(): string | undefined {
    for (; ; this.#at++) {
      const next = this.text[this.#at];
      if (next !== " " && next !== "\n" && next !== "\t" && next !== "\r") return next;
    }
  }

  #take(mark: string): boolean {
    if (this.#peek() !== mark) return false;
    this.#at++;
    return true;
  }

  #value(depth: number): Value {
    const next = this.#peek();
    if (next === '"') return this.#string();
    if (next !== "[" && next !== "{") return this.#scalar();
    if (depth === MAX_JSON_DEPTH) throw new JsonError(`it nests deeper than the limit of ${MAX_JSON_DEPTH}`, this.#at);
    this.#at++;
    const close = next === "[" ? "]" : "}";
    const items: Value[] = [];
    if (!this.#take(close)) {
      do items.push(next === "[" ? this.#value(depth + 1) : this.#member(depth + 1));
      while (this.#take(","));
      if (!this.#take(close)) this.#fail(`a comma or ${close}`);
    }
    return next === "[" ? items : Object.fromEntries(items as [string, Value][]);
  }

  #member(depth: number): Value {
    if (this.#peek() !== '"') this.#fail("a name in double quotes");
    const key = this.#string();
    if (!this.#take(":")) this.#fail("a colon");
    return [key, this.#value(depth)];
  }

  #string(): string {
    const start = this.#at++;
    let hasEscapes = false;
    for (let code = this.text.charCodeAt(this.#at); code !== 0x22; code = this.text.charCodeAt(++this.#at)) {
      if (!(code >= 0x20)) this.#fail("a closing quote");
      if (code !== 0x5c) continue;
      hasEscapes = true;
      if (!/^(["\\/bfnrt]|u[\da-fA-F]{4})/.test(this.text.slice(++this.#at, this.#at + 5))) this.#fail("an escape");
    }
    this.#at++;
    return hasEscapes ? JSON.parse(this.text.slice(start, this.#at)) : this.text.slice(start + 1, this.#at - 1);
  }

  #scalar(): Value {
    NUMBER.lastIndex = this.#at;
    const [token, fraction = "", exponent] = NUMBER.exec(this.text) ?? [];
    if (token === undefined) {
      const [word, value] = WORDS.find(([word]) => this.text.startsWith(word, this.#at)) ?? this.#fail("a value");
      this.#at += word.length;
      return value;
    }
    this.#at += token.length;
    const number = Number(token);
    const digits = token.slice(0, token.length - fraction.length);
    const isExact = Math.abs(number) < 2 ** 53 || exponent || /[1-9]/.test(fraction) || digits.length > MAX_DIGITS;
    return isExact ? number : BigInt(digits);
  }
}

/** Whether JSON.parse can have lost nothing, and kept to the limit. */
function isLossless(value: Value, depth: number): boolean {
  if (typeof value === "number") return Math.abs(value) < 2 ** 53;
  if (typeof value !== "object" || value === null) return true;
  if (depth === MAX_JSON_DEPTH) return false;
  if (Array.isArray(value)) return value.every((item) => isLossless(item, depth + 1));
  for (const key in value) if (!isLossless((value as Record<string, Value>)[key], depth + 1)) return false;
  return true;
}

/** JSON.parse would build all of a deep nest before it could be refused. */
const DEEP_RUN = new RegExp(`\\[(?:\\s*\\[){${MAX_JSON_DEPTH}}`);

/** Throws a `JsonError`. */
export function parseJson(text: string): Value {
  try {
    const value: Value = DEEP_RUN.test(text) ? Number.NaN : JSON.parse(text);
    if (isLossless(value, 0)) return value;
  } catch {
    // Our own parser accepts more, and says where the fault is.
  }
  return new Parser(text).all();
}
