/** A table in a FlatBuffer. A field that has its default value, here always 0, may be left out. Reads outside the bytes throw. */
export class FlatTable {
  constructor(
    private readonly bytes: Buffer,
    readonly start = bytes.readUInt32LE(0),
  ) {}

  /** 0 for a field that is left out. */
  #placeOf(field: number): number {
    const fields = this.start - this.bytes.readInt32LE(this.start);
    const entry = 4 + 2 * field;
    const offset = entry < this.bytes.readInt16LE(fields) ? this.bytes.readInt16LE(fields + entry) : 0;
    return offset && this.start + offset;
  }

  #follow(at: number): number {
    return at + this.bytes.readUInt32LE(at);
  }

  /** The lowest byte of a number. */
  byte(field: number): number {
    const at = this.#placeOf(field);
    return at && this.bytes.readUInt8(at);
  }

  long(field: number): number {
    const at = this.#placeOf(field);
    return at && Number(this.bytes.readBigInt64LE(at));
  }

  table(field: number): FlatTable {
    const at = this.#placeOf(field);
    if (at === 0) throw new Error("a part of its metadata is absent");
    return new FlatTable(this.bytes, this.#follow(at));
  }

  /** Where the items of a list start. */
  items(field: number, itemBytes: number): number[] {
    const at = this.#placeOf(field);
    if (at === 0) return [];
    const first = this.#follow(at) + 4;
    const length = this.bytes.readUInt32LE(first - 4);
    if (first + length * itemBytes > this.bytes.length) throw new Error("a list is longer than its metadata");
    return Array.from({ length }, (_, item) => first + item * itemBytes);
  }

  /** The 64-bit number with which each item of a list starts. */
  longs(field: number, itemBytes: number): number[] {
    return this.items(field, itemBytes).map((at) => Number(this.bytes.readBigInt64LE(at)));
  }

  tables(field: number): FlatTable[] {
    return this.items(field, 4).map((at) => new FlatTable(this.bytes, this.#follow(at)));
  }
}
