/** Operators that ONNX and TensorFlow share. */
export type Primitive =
  "MatMul" | "BatchMatMul" | "Add" | "Sub" | "Mul" | "Exp" | "Log" | "Relu" | "Sigmoid" | "Softmax";

/** Writes a network in one file format. */
export interface NetworkWriter {
  floats(values: Float32Array, shape: readonly number[]): string;
  everyRow(input: string, shape: readonly number[]): string;
  apply(primitive: Primitive, ...inputs: string[]): string;
  reshape(input: string, shape: readonly number[]): string;
  transpose(input: string): string;
  concat(inputs: string[]): string;
  slice(input: string, from: number, width: number): string;
  gather(input: string, indices: readonly number[]): string;
  reduce(kind: "Sum" | "Max", input: string): string;
  /** Inputs and outputs are `[rows, width]`, with any number of rows. The inputs are declared before anything else. */
  input(name: string, width: number): string;
  output(name: string, width: number, value: string): void;
  /** The bytes of the file. */
  finish(): Uint8Array;
}
