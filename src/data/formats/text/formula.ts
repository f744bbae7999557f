/** Text that a spreadsheet would run as a formula. An id that only starts with a sign is left alone, so it still joins. */
export const FORMULA = /^\s*(=|[-+@].*[(|!])/s;
