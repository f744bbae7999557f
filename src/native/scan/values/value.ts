/** A cell as its format holds it. Delimited text gives strings, with a point as the decimal mark. */
export type Value = string | number | bigint | boolean | null | undefined | Date | Value[] | { [key: string]: Value };
