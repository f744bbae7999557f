/** Some columns, with a row for each row of the data. */
export interface Tensor {
  readonly node: number;
  readonly width: number;
}

/** The operations that models are made of. Gradients, training and export follow from them. */
export interface Ops {
  /** `input` times a matrix of weights, plus a bias. Names must differ; checkpoints and warm starts go by them. */
  linear(name: string, input: Tensor, width: number, options?: { bias?: boolean; relu?: boolean }): Tensor;
  /** Linear layers named `name.0`, `name.1`..., each with ReLU and `model.dropout`. An input without columns stays as it is. */
  mlp(name: string, input: Tensor, widths: readonly number[]): Tensor;
  /** Learned values, the same for every row. They start at 0. */
  bias(name: string, width: number): Tensor;
  constant(value: number, width: number): Tensor;
  concat(...inputs: Tensor[]): Tensor;
  /** `width` columns, starting at `from`. */
  slice(input: Tensor, from: number, width: number): Tensor;
  /** These three work element by element, on equal widths. */
  add(...inputs: Tensor[]): Tensor;
  multiply(a: Tensor, b: Tensor): Tensor;
  multiplyAdd(a: Tensor, b: Tensor, addend: Tensor): Tensor;
  sigmoid(input: Tensor): Tensor;
  /** Over a row's columns. */
  softmax(input: Tensor): Tensor;
  /** Reads a row as vectors of `dim` values, by default 1, and adds them up. */
  sum(input: Tensor, dim?: number): Tensor;
  /** Reads a row of `vectors` as one vector for each of the `weights`, and gives their weighted sum. */
  mix(weights: Tensor, vectors: Tensor): Tensor;
  /** Reads a row as vectors of `dim` values, and gives the dot product of each pair. */
  dots(input: Tensor, dim: number): Tensor;
  /** In training, zeroes this share of the values and scales up the others. */
  dropout(input: Tensor, rate: number): Tensor;
}
