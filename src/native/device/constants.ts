// What the kernels that prepare a GPU's step have in both languages. `npm run generate` writes native/device/constants.h
// from this file.

/**
 * The bits of a line's state in the GPU's cache. It is one word, since a step reads and writes that of each of its
 * embeddings, all over memory. Its heat is how many passes of the clock hand it survives without being used, and 0 if it
 * is free or leaving.
 */
export const LINE_HEAT = 3;
export const LINE_CHANGED = 4;
export const LINE_LEAVING = 8;
/** The bits from this one up count the last step that used the line. */
export const LINE_STEP = 16;

/** How many of a step's embeddings have a line, and how many lack one; and how many of those lines were leaving. */
export const Claim = { present: 0, missing: 1, wereLeaving: 2, length: 3 } as const;
