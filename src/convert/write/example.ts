// Builds `tf.Example` messages. It fills one buffer from the back, so that every length is known when it is written;
// a general protobuf writer allocates for each of the five nested messages of a value, and is many times slower.

const LIST_TAGS = { bytes: 0x0a, float: 0x12, int64: 0x1a };
const [FIELD_1, FIELD_2] = [0x0a, 0x12];

export type ListKind = keyof typeof LIST_TAGS;

/** Features, and the values of each, are given last first. */
export class ExampleBuilder {
  #bytes = Buffer.allocUnsafe(2 ** 16);
  /** The bytes filled, at the end. */
  #used = 0;
  #featureEnd = 0;
  readonly #digits = new Uint8Array(10);

  /** Returns where `length` more bytes start. */
  #take(length: number): number {
    if (this.#used + length > this.#bytes.length) {
      const larger = Buffer.allocUnsafe(2 * (this.#used + length));
      this.#bytes.copy(larger, larger.length - this.#used, this.#bytes.length - this.#used);
      this.#bytes = larger;
    }
    this.#used += length;
    return this.#bytes.length - this.#used;
  }

  /** An integer, as its low and high word. */
  int64(lowWord: number, highWord: number): void {
    let [low, high, length] = [lowWord >>> 0, highWord >>> 0, 0];
    for (; high !== 0 || low > 0x7f; high >>>= 7) {
      this.#digits[length++] = low | 0x80;
      low = ((low >>> 7) | (high << 25)) >>> 0;
    }
    this.#digits[length++] = low;
    const at = this.#take(length);
    for (let digit = 0; digit < length; digit++) this.#bytes[at + digit] = this.#digits[digit];
  }

  whole(value: number | bigint): void {
    if (typeof value === "number") this.int64(value, Math.floor(value / 2 ** 32));
    else this.int64(Number(BigInt.asIntN(32, value)), Number(BigInt.asIntN(32, value >> 32n)));
  }

  float(value: number): void {
    const at = this.#take(4);
    this.#bytes.writeFloatLE(value, at);
  }

  text(value: string): void {
    const end = this.#used;
    const at = this.#take(Buffer.byteLength(value));
    this.#bytes.write(value, at);
    this.#wrap(FIELD_1, end);
  }

  /** Makes a field of what was added since `end`. */
  #wrap(tag: number, end: number): void {
    this.int64(this.#used - end, 0);
    const at = this.#take(1);
    this.#bytes[at] = tag;
  }

  /** Makes a feature of the values since the last one. Without a kind it has none, which TensorFlow reads as absent. */
  feature(name: string, kind?: ListKind): void {
    const end = this.#featureEnd;
    if (kind !== undefined && kind !== "bytes" && this.#used > end) this.#wrap(FIELD_1, end);
    if (kind !== undefined) this.#wrap(LIST_TAGS[kind], end);
    this.#wrap(FIELD_2, end);
    this.text(name);
    this.#wrap(FIELD_1, end);
    this.#featureEnd = this.#used;
  }

  /** The message, which is valid until the next one is begun. */
  finish(): Buffer {
    this.#wrap(FIELD_1, 0);
    const message = this.#bytes.subarray(this.#bytes.length - this.#used);
    [this.#used, this.#featureEnd] = [0, 0];
    return message;
  }
}
