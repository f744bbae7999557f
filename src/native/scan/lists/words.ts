// Free text as words. It is the reference of native/scan/lists/words.h, which is given the same table of characters.
import { CharacterClass, MAX_WORDS } from "../constants.js";

const BASIC_PLANE = 0x10000;
/** Scripts that put no spaces between words. Each character counts as a word, and pairs of words recover the rest. */
const UNSPACED = /[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/u;
/** Accents, which some tools store apart from their letters, and invisible characters such as the soft hyphen. */
const IGNORED = /[\u0300-\u036f]|[\ufe00-\ufe0f]|\u00ad|\u200c|\u200d|\u2060/g;
/** Unassigned code points count as letters, so that a newer Unicode seldom changes a model's words. */
const LETTERS = /^[\p{L}\p{M}\p{N}\p{Cn}]{1,2}$/u;
const PICTOGRAPH = /\p{Extended_Pictographic}/u;
/** The ideographs of the higher planes that are in use, and the emoji. */
const SINGLE_RANGES = [
  [0x1f000, 0x1faff],
  [0x20000, 0x3ffff],
];

/** A character's entry is a `CharacterClass`, or else the one or two UTF-16 units that it folds to, the first lowest. */
function entryOf(character: string): number {
  const bare = character.normalize("NFKD").replace(IGNORED, "");
  if (bare === "") return CharacterClass.ignored;
  // By way of upper case, ß becomes ss and the final sigma a plain one.
  const folded = bare.toLowerCase().toUpperCase().toLowerCase().normalize("NFC");
  if (PICTOGRAPH.test(character)) return -character.charCodeAt(0);
  if (!LETTERS.test(folded) || /[\ud800-\udfff]/.test(folded))
    return /\p{L}/u.test(character) ? character.charCodeAt(0) : CharacterClass.gap;
  if (folded.length === 1) return UNSPACED.test(folded) ? -folded.charCodeAt(0) : folded.charCodeAt(0);
  // The sign is taken, so a second unit has 15 bits.
  return folded.charCodeAt(1) < 0x8000 ? folded.charCodeAt(0) | (folded.charCodeAt(1) << 16) : character.charCodeAt(0);
}

let table: Int32Array | undefined;

/** An entry for each character of the basic plane. A negative one is a word by itself, with its code negated. */
export function characterTable(): Int32Array {
  table ??= new Int32Array(BASIC_PLANE).map((_, code) => {
    // Most of the plane is ideographs and Hangul syllables, which fold to themselves.
    if (code >= 0x3400 && code <= 0x9fff) return -code;
    return code >= 0xac00 && code <= 0xd7a3 ? code : entryOf(String.fromCharCode(code));
  });
  return table;
}

/** The first `MAX_WORDS` words, in lower case and without accents. */
export function wordsOf(text: string, characters: Int32Array): string[] {
  const words: string[] = [];
  let word = "";
  const endWord = (): void => {
    if (word !== "" && words.length < MAX_WORDS) words.push(word);
    word = "";
  };
  const addSingle = (character: string): void => {
    endWord();
    word = character;
    endWord();
  };
  for (const character of text) {
    if (words.length === MAX_WORDS) break;
    const code = character.codePointAt(0) as number;
    if (code >= BASIC_PLANE) {
      if (SINGLE_RANGES.some(([first, last]) => code >= first && code <= last)) addSingle(character);
      else word += character;
      continue;
    }
    const entry = characters[code];
    if (entry < 0) addSingle(String.fromCharCode(-entry));
    else if (entry === CharacterClass.gap) endWord();
    else if (entry !== CharacterClass.ignored)
      word += entry >> 16 ? String.fromCharCode(entry & 0xffff, entry >> 16) : String.fromCharCode(entry);
  }
  endWord();
  return words;
}

/** The words, and then with `ngrams` of 2 each pair of neighbours, with a space between. */
export function termsOf(words: readonly string[], ngrams: number): string[] {
  return ngrams < 2 ? [...words] : [...words, ...words.slice(1).map((word, at) => `${words[at]} ${word}`)];
}
