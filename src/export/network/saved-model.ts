// A TensorFlow SavedModel whose weights are constants, so that it is one file. The field numbers are those of
// saved_model.proto and the files that it imports.
import { asBytes } from "../../base/arrays.js";
import type { Dialect, Primitive } from "./lower.js";
import { message } from "./message.js";

/** The version of graphs in TensorFlow 2.0. */
const GRAPH_VERSION = 119;
const Element = { float: 1, int32: 3 } as const;
const RENAMED: Partial<Record<Primitive, string>> = {
  BatchMatMul: "BatchMatMulV2",
  Add: "AddV2",
  Expand: "BroadcastTo",
};

const FLOAT = message({ 6: Element.float });
const INT32 = message({ 6: Element.int32 });

type Entries = Record<string, Uint8Array>;

const mapOf = (entries: Entries): Uint8Array[] =>
  Object.entries(entries).map(([key, value]) => message({ 1: key, 2: value }));
const shapeOf = (sizes: readonly number[]): Uint8Array => message({ 2: sizes.map((size) => message({ 1: size })) });
const tensorInfo = (node: string, width: number): Uint8Array =>
  message({ 1: `${node}:0`, 2: Element.float, 3: shapeOf([-1, width]) });

export class SavedModel implements Dialect {
  readonly #nodes: Uint8Array[] = [];
  readonly #inputs: Entries = {};
  readonly #outputs: Entries = {};

  #node(op: string, inputs: string[], attributes: Entries, name = `${op}_${this.#nodes.length}`): string {
    this.#nodes.push(message({ 1: name, 2: op, 3: inputs, 5: mapOf(attributes) }));
    return name;
  }

  #constant(type: number, shape: readonly number[], values: ArrayBufferView): string {
    const value = message({ 8: message({ 1: type, 2: shapeOf(shape), 4: asBytes(values) }) });
    return this.#node("Const", [], { dtype: message({ 6: type }), value });
  }

  #axis(of: "columns" | "integers"): string {
    return this.#constant(Element.int32, [], Int32Array.of(of === "columns" ? 1 : 0));
  }

  input(name: string, width: number): string {
    this.#inputs[name] = tensorInfo(name, width);
    return this.#node("Placeholder", [], { dtype: FLOAT, shape: message({ 7: shapeOf([-1, width]) }) }, name);
  }

  output(name: string, width: number, value: string): void {
    this.#outputs[name] = tensorInfo(this.#node("Identity", [value], { T: FLOAT }, name), width);
  }

  floats(values: Float32Array, shape: readonly number[]): string {
    return this.#constant(Element.float, shape, values);
  }

  integers(values: readonly number[]): string {
    return this.#constant(Element.int32, [values.length], Int32Array.from(values));
  }

  apply(primitive: Primitive, ...inputs: string[]): string {
    return this.#node(RENAMED[primitive] ?? primitive, inputs, { T: FLOAT });
  }

  concat(inputs: string[], of: "columns" | "integers"): string {
    const attributes = { N: message({ 3: inputs.length }), T: of === "columns" ? FLOAT : INT32 };
    return this.#node("ConcatV2", [...inputs, this.#axis(of)], attributes);
  }

  gather(input: string, indices: readonly number[], of: "columns" | "integers"): string {
    const attributes = { Tparams: of === "columns" ? FLOAT : INT32, Tindices: INT32, Taxis: INT32 };
    return this.#node("GatherV2", [input, this.integers(indices), this.#axis(of)], attributes);
  }

  slice(input: string, from: number, width: number): string {
    return this.#node("Slice", [input, this.integers([0, from]), this.integers([-1, width])], {
      T: FLOAT,
      Index: INT32,
    });
  }

  transpose(input: string): string {
    return this.#node("Transpose", [input, this.integers([0, 2, 1])], { T: FLOAT });
  }

  finish(): Uint8Array {
    const signature = message({ 1: mapOf(this.#inputs), 2: mapOf(this.#outputs), 3: "tensorflow/serving/predict" });
    const graph = message({ 1: this.#nodes, 4: message({ 1: GRAPH_VERSION }) });
    // Attributes that are left out have their defaults, as the flag in field 7 says.
    const info = message({ 4: "serve", 7: 1 });
    return message({ 1: 1, 2: message({ 1: info, 2: graph, 5: mapOf({ serving_default: signature }) }) });
  }
}
