import type { ModelDescription } from "../../models/spec.js";
import { type DenseWeights, encodeNetwork } from "./lower.js";
import type { NetworkWriter } from "./writer.js";

/** Loaded when a file is written, because the protobuf library takes some 50 ms to load. */
const WRITERS = {
  onnx: async (): Promise<NetworkWriter> => new (await import("./onnx.js")).OnnxWriter(),
  savedModel: async (): Promise<NetworkWriter> => new (await import("./saved-model.js")).SavedModelWriter(),
};

/** The bytes of a file that holds the model's network, for another runtime. */
export async function networkFile(
  format: keyof typeof WRITERS,
  model: ModelDescription,
  dense: DenseWeights,
): Promise<Uint8Array> {
  return encodeNetwork(await WRITERS[format](), model, dense);
}
