import { mix32, randomWord } from "../../../native/hash.js";
import { defineOp } from "../../op.js";
import { sizeOf } from "../../tensor.js";
import { toPositions } from "./rules.js";

/** From an example's `randomKey`, another key for each of its positions. */
export const positionKeys = defineOp({
  ...toPositions("positionKeys"),
  shape([key]) {
    if (sizeOf(key) !== 1) throw new RangeError(`positionKeys needs one random key, not ${sizeOf(key)}`);
    return key;
  },
  reference(out, [key]) {
    const stream = mix32(key[0] | 0);
    for (let position = 0; position < out.length; position++) out[position] = randomWord(stream, position) >>> 8;
  },
});
