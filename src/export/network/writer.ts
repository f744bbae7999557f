import type { OnnxBuilder } from "../../graph/onnx.js";

/** Writes a network in one file format. */
export interface NetworkWriter extends OnnxBuilder {
  /** Inputs and outputs are `[rows, width]`, with any number of rows. The inputs are declared before anything else. */
  input(name: string, width: number): string;
  output(name: string, width: number, value: string): void;
  /** The bytes of the file. */
  finish(): Uint8Array;
}
