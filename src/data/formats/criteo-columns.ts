// Criteo's layout: a label, 13 counts and 26 hex ids.

export const CRITEO_COUNTS = Array.from({ length: 13 }, (_, index) => `I${index + 1}`);
export const CRITEO_IDS = Array.from({ length: 26 }, (_, index) => `C${index + 1}`);
export const CRITEO_COLUMNS = ["label", ...CRITEO_COUNTS, ...CRITEO_IDS];
