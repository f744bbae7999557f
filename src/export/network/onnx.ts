// ONNX, operator set 13. The field numbers are those of onnx.proto.
import { asBytes } from "../../base/arrays.js";
import type { Dialect, Primitive } from "./lower.js";
import { message } from "./message.js";

const IR_VERSION = 7;
const OPERATOR_SET = 13;
const Element = { float: 1, int64: 7 } as const;

const intAttribute = (name: string, value: number): Uint8Array => message({ 1: name, 3: value, 20: 2 });
const intsAttribute = (name: string, values: number[]): Uint8Array => message({ 1: name, 8: values, 20: 7 });
const axisOf = (of: "columns" | "integers"): Uint8Array => intAttribute("axis", of === "columns" ? 1 : 0);

function valueInfo(name: string, width: number): Uint8Array {
  const shape = message({ 1: [message({ 2: "rows" }), message({ 1: width })] });
  return message({ 1: name, 2: message({ 1: message({ 1: Element.float, 2: shape }) }) });
}

export class Onnx implements Dialect {
  readonly #nodes: Uint8Array[] = [];
  readonly #initializers: Uint8Array[] = [];
  readonly #inputs: Uint8Array[] = [];
  readonly #outputs: Uint8Array[] = [];

  #node(op: string, inputs: string[], attributes: Uint8Array[] = [], name = `${op}_${this.#nodes.length}`): string {
    this.#nodes.push(message({ 1: inputs, 2: name, 3: name, 4: op, 5: attributes }));
    return name;
  }

  #initializer(type: number, shape: readonly number[], values: ArrayBufferView): string {
    const name = `constant_${this.#initializers.length}`;
    this.#initializers.push(message({ 1: shape, 2: type, 8: name, 9: asBytes(values) }));
    return name;
  }

  input(name: string, width: number): string {
    this.#inputs.push(valueInfo(name, width));
    return name;
  }

  output(name: string, width: number, value: string): void {
    this.#outputs.push(valueInfo(this.#node("Identity", [value], [], name), width));
  }

  floats(values: Float32Array, shape: readonly number[]): string {
    return this.#initializer(Element.float, shape, values);
  }

  integers(values: readonly number[]): string {
    return this.#initializer(Element.int64, [values.length], BigInt64Array.from(values, BigInt));
  }

  apply(primitive: Primitive, ...inputs: string[]): string {
    return this.#node(primitive === "BatchMatMul" ? "MatMul" : primitive, inputs);
  }

  concat(inputs: string[], of: "columns" | "integers"): string {
    return this.#node("Concat", inputs, [axisOf(of)]);
  }

  gather(input: string, indices: readonly number[], of: "columns" | "integers"): string {
    return this.#node("Gather", [input, this.integers(indices)], [axisOf(of)]);
  }

  slice(input: string, from: number, width: number): string {
    return this.#node("Slice", [input, ...[from, from + width, 1].map((value) => this.integers([value]))]);
  }

  transpose(input: string): string {
    return this.#node("Transpose", [input], [intsAttribute("perm", [0, 2, 1])]);
  }

  finish(): Uint8Array {
    const graph = message({ 1: this.#nodes, 2: "network", 5: this.#initializers, 11: this.#inputs, 12: this.#outputs });
    return message({ 1: IR_VERSION, 2: "recloom", 7: graph, 8: message({ 1: "", 2: OPERATOR_SET }) });
  }
}
