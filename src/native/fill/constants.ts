// What the kernels that fill records have in both languages. `npm run generate` writes native/fill/constants.h from this file.

/** A value that is copied from one layout of records to another. */
export const CopiedField = {
  /** Where it lies in the source's record, and in the target's. */
  from: 0,
  to: 1,
  /** How many of a record's fixed words it takes. */
  words: 2,
  /** For a list, whose fixed words are a `ListCell`: the words of each item. Else 0. */
  itemWords: 3,
  /** 1 if its first word is a float, which is NaN where the value is missing. */
  isFloat: 4,
  length: 5,
} as const;
