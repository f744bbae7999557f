// Protobuf's text format, parsed without a schema.
import { InputError } from "../../base/errors.js";
import { quote } from "../../base/words.js";

const DEEPEST_NESTING = 32;

export interface TextScalar {
  text: string;
  quoted: boolean;
}

/** A list in brackets gives one field for each item. */
export interface TextField {
  name: string;
  line: number;
  value: TextScalar | TextField[];
}

const NAME = /[A-Za-z_]\w*/y;
const WORD = /[-+]?[\w.]+(?:(?<=[\d.][eE])[-+]\d+[fF]?)?/y;
const SPACE = /\s+|#[^\n]*/y;
const ESCAPE =
  /\\(?:([0-7]{1,3})|[xX]([\da-fA-F]{1,2})|u([\da-fA-F]{4})|U(00(?:0[\da-fA-F]|10)[\da-fA-F]{4})|([abfnrtv\\'"?]))/y;
const CONTROLS: Record<string, number> = { a: 7, b: 8, t: 9, n: 10, v: 11, f: 12, r: 13 };
const CLOSERS: Record<string, string> = { "{": "}", "<": ">" };

/** Escapes stand for bytes, and several may make one character. */
function escapedBytes([, octal, hex, short, long, letter]: RegExpExecArray): Buffer {
  if (letter) return Buffer.of(CONTROLS[letter] ?? letter.charCodeAt(0));
  if (octal || hex) return Buffer.of(octal ? Number.parseInt(octal, 8) : Number.parseInt(hex, 16));
  return Buffer.from(String.fromCodePoint(Number.parseInt(short ?? long, 16)));
}

class Parser {
  #at = 0;
  #line = 1;

  constructor(
    private readonly text: string,
    private readonly source: string,
  ) {}

  #fail(problem: string): never {
    const column = this.#at - this.text.slice(0, this.#at).lastIndexOf("\n");
    throw new InputError(`${this.source}, line ${this.#line}, column ${column}: ${problem}`);
  }

  #unexpected(expected: string, remedy: string): never {
    const found = this.text.slice(this.#at, this.#at + 20).split("\n")[0];
    const better = /^[“”‘’]/.test(found) ? "replace its curly quotes with straight ones" : remedy;
    this.#fail(`expected ${expected}, but ${found ? `found ${quote(found)}` : "the file ends"}; ${better}`);
  }

  #match(pattern: RegExp): RegExpExecArray | null {
    pattern.lastIndex = this.#at;
    const found = pattern.exec(this.text);
    if (found) this.#at = pattern.lastIndex;
    return found;
  }

  /** The next character that is no space or comment; empty at the end. */
  #peek(): string {
    for (let space = this.#match(SPACE); space; space = this.#match(SPACE))
      for (const character of space[0]) if (character === "\n") this.#line++;
    return this.text.charAt(this.#at);
  }

  #take(character: string): boolean {
    const isNext = this.#peek() === character;
    if (isNext) this.#at++;
    return isNext;
  }

  /** Strings side by side are one. */
  #string(): string {
    const parts: Buffer[] = [];
    for (let mark = this.#peek(); mark === '"' || mark === "'"; mark = this.#peek()) {
      const plain = mark === '"' ? /[^"\\\n]+/y : /[^'\\\n]+/y;
      for (this.#at++; this.text[this.#at] !== mark; ) {
        const isEscape = this.text[this.#at] === "\\";
        const part = this.#match(isEscape ? ESCAPE : plain);
        if (!part && isEscape) this.#fail("this backslash starts no escape; write it twice, or use / in a path");
        if (!part) this.#fail(`the text is not closed; add its ${mark}`);
        parts.push(isEscape ? escapedBytes(part) : Buffer.from(part[0]));
      }
      this.#at++;
    }
    return Buffer.concat(parts).toString();
  }

  #field(name: string, depth: number): TextField {
    const next = this.#peek();
    const line = this.#line;
    if (next === '"' || next === "'") return { name, line, value: { text: this.#string(), quoted: true } };
    if (Object.hasOwn(CLOSERS, next)) {
      if (depth === DEEPEST_NESTING)
        this.#fail(`blocks are nested deeper than the limit of ${DEEPEST_NESTING}; close those above`);
      this.#at++;
      return { name, line, value: this.fields(depth + 1, { name, line, closer: CLOSERS[next] }) };
    }
    const word = this.#match(WORD) ?? this.#unexpected(`a value for ${name}`, "put text in quotes");
    return { name, line, value: { text: word[0], quoted: false } };
  }

  #list(name: string, depth: number, into: TextField[]): void {
    while (!this.#take("]")) {
      into.push(this.#field(name, depth));
      if (!this.#take(",") && this.#peek() !== "]") this.#unexpected(`, or ] in the list ${name}`, "add one");
    }
  }

  fields(depth: number, block?: { name: string; line: number; closer: string }): TextField[] {
    const fields: TextField[] = [];
    while (block ? !this.#take(block.closer) : this.#peek() !== "") {
      if (block && this.#peek() === "")
        this.#fail(`the file ends inside ${block.name}, from line ${block.line}; add the missing ${block.closer}`);
      const remedy = this.#peek() === "}" ? "remove it, or add its {" : "write name: value, with text in quotes";
      const [name] = this.#match(NAME) ?? this.#unexpected("a setting's name", remedy);
      if (name.length > 200) this.#fail("a name is longer than the limit of 200 characters; check the file");
      if (!this.#take(":") && !/[{<[]/.test(this.#peek()))
        this.#unexpected(`: or { after ${name}`, "write name: value, with text in quotes");
      if (this.#take("[")) this.#list(name, depth, fields);
      else fields.push(this.#field(name, depth));
      if (!this.#take(",")) this.#take(";");
    }
    return fields;
  }
}

/** `source` names the file in messages. Lines end in `\n`. */
export function parseTextFormat(text: string, source: string): TextField[] {
  return new Parser(text, source).fields(0);
}

/** No TOML starts with a name and then a colon or a brace; YAML does, but has none of these names. */
export function isPipeline(text: string): boolean {
  const first = /^[^\S\n]*([^#\s].{0,200})/m.exec(text)?.[1] ?? "";
  return (
    /^\w+\s*([:{<]|$)/.test(first) &&
    /\b((train|data|model)_config|feature_configs?|(train|eval)_input_path|model_dir)\s*[:{<]/.test(text)
  );
}
