// From a graph to kernel calls: each op's forward pass, and its gradient in reverse mode.
import { isDeepStrictEqual } from "node:util";
import { type Graph, nodeName } from "../../graph/graph.js";
import { type Call, DROPOUT_RANGE, Flag, Op, type Operand, Scope } from "../../native/dense/plan.js";
import { fromColumn, type Layer, type Layout, type Parameter } from "./layout.js";
import { partsOf } from "./sharing.js";

const PRODUCT_MASK = 4;

/** Whether a call would only copy columns onto themselves, as nodes that share a buffer lead to. */
function isIdle({ op, operands: [out, a, b, addend] }: Call): boolean {
  return op === Op.multiplyAdd && !b && !addend && isDeepStrictEqual(out, a);
}

function matrixOf({ offset, shape }: Parameter): Operand {
  return { scope: Scope.shared, offset, stride: shape[1] };
}

/** Whether ReLU or dropout leaves zeros among a node's values. */
function hasZeros(graph: Graph, number: number): boolean {
  const node = graph[number];
  if (node.op === "concat") return node.inputs.every((input) => hasZeros(graph, input));
  return node.op === "dropout" || (node.op === "linear" && node.relu);
}

function dropoutCall(width: number, rate: number, operands: Call["operands"]): Call {
  return { op: Op.dropout, width, depth: Math.floor(rate * DROPOUT_RANGE), operands };
}

function forwardCalls(graph: Graph, layout: Layout, number: number, training: boolean): Call[] {
  const node = graph[number];
  const { width } = node;
  const out = layout.values[number];
  const [a, b, c] = node.inputs.map((input) => layout.values[input]);
  const depth = graph[node.inputs[0]]?.width;
  switch (node.op) {
    case "input":
    case "constant":
      return [];
    case "linear": {
      const { weight, bias } = layout.layers.get(number) as Layer;
      const addend = bias && { scope: Scope.shared, offset: bias.offset, stride: 0 };
      const flags = (node.relu ? Flag.relu : 0) | (hasZeros(graph, node.inputs[0]) ? Flag.sparseInput : 0);
      return [{ op: Op.product, width, depth, flags, operands: [out, a, matrixOf(weight), addend] }];
    }
    case "concat":
      return partsOf(graph, node.inputs).map(([input, column]) => ({
        op: Op.multiplyAdd,
        width: graph[input].width,
        operands: [fromColumn(out, column), layout.values[input]],
      }));
    case "slice":
      return [{ op: Op.multiplyAdd, width, operands: [out, fromColumn(a, node.from)] }];
    case "sigmoid":
    case "softmax":
      return [{ op: Op[node.op], width, operands: [out, a] }];
    case "mix":
      return [{ op: Op.mix, width, depth, operands: [out, a, b] }];
    case "dropout":
      if (training) return [dropoutCall(width, node.rate, [out, a, layout.dropoutKeys.get(number)])];
      return [{ op: Op.multiplyAdd, width, operands: [out, a] }];
    case "add":
    case "offset":
      return [{ op: Op.multiplyAdd, width, operands: [out, a, undefined, b] }];
    case "multiply":
    case "multiplyAdd":
      return [{ op: Op.multiplyAdd, width, operands: [out, a, b, c] }];
    case "sum":
      return [{ op: Op.rowSum, width: depth, operands: [out, a] }];
    case "dots":
      return [{ op: Op.dots, width: depth / node.dim, depth: node.dim, operands: [out, a] }];
  }
}

export function compileForward(graph: Graph, layout: Layout, training: boolean): Call[] {
  return graph.flatMap((_, number) =>
    forwardCalls(graph, layout, number, training)
      .filter((call) => !isIdle(call))
      .map((call) => ({
        ...call,
        label: `${nodeName(graph, number)} forward`,
      })),
  );
}

class BackwardPass {
  readonly calls: Call[] = [];
  /** The latest call that wrote each node's gradient. The first overwrites, so nothing has to be cleared. */
  readonly #writers = new Map<number, Call>();

  constructor(
    private readonly graph: Graph,
    private readonly layout: Layout,
  ) {
    const last = graph[graph.length - 1];
    const logits = last.op === "offset" ? last.inputs[0] : graph.length - 1;
    this.#flow(logits, (gradient) => ({
      op: Op.loss,
      label: "loss",
      width: last.width,
      operands: [layout.losses, gradient, layout.values[logits], layout.labels, layout.lossWeights],
    }));
    for (let number = logits; number >= 0; number--) {
      if (this.#writers.has(number)) this.#visit(number);
      for (const call of this.calls) call.label ??= `${nodeName(graph, number)} backward`;
    }
  }

  #flow(target: number, make: (gradient: Operand, earlier: Operand | undefined) => Call): void {
    const gradient = this.layout.gradients[target];
    if (!gradient) return;
    const call = make(gradient, this.#writers.has(target) ? gradient : undefined);
    this.#writers.set(target, call);
    this.calls.push(call);
  }

  #pass(target: number, gradient: Operand, factor?: number): void {
    const by = factor === undefined ? undefined : this.layout.values[factor];
    const { width } = this.graph[target];
    this.#flow(target, (out, earlier) => ({ op: Op.multiplyAdd, width, operands: [out, gradient, by, earlier] }));
  }

  #visit(number: number): void {
    const node = this.graph[number];
    const gradient = this.layout.gradients[number] as Operand;
    const [a, b, c] = node.inputs;
    const { width } = node;
    const { values, dropoutKeys } = this.layout;
    const depth = this.graph[a]?.width;
    const back = (target: number, op: number, known: Operand): void =>
      this.#flow(target, (out, earlier) => ({ op, width, depth, operands: [out, known, gradient, earlier] }));
    switch (node.op) {
      case "linear":
        if (node.relu) this.#mask(number, gradient);
        this.#linear(number, gradient);
        break;
      case "concat":
        for (const [input, column] of partsOf(this.graph, node.inputs)) this.#pass(input, fromColumn(gradient, column));
        break;
      case "add":
        for (const input of node.inputs) this.#pass(input, gradient);
        break;
      case "multiply":
      case "multiplyAdd":
        this.#pass(a, gradient, b);
        this.#pass(b, gradient, a);
        if (node.op === "multiplyAdd") this.#pass(c, gradient);
        break;
      case "slice":
        if (!this.#writers.has(a)) this.#pass(a, this.layout.zeros);
        this.#flow(a, (whole) => {
          const part = fromColumn(whole, node.from);
          return { op: Op.multiplyAdd, width, operands: [part, gradient, undefined, part] };
        });
        break;
      case "sigmoid":
      case "softmax":
        back(a, Op[`${node.op}Gradient`], values[number]);
        break;
      case "mix":
        back(a, Op.mixWeightsGradient, values[b]);
        back(b, Op.mixVectorsGradient, values[a]);
        break;
      case "dropout":
        this.#flow(a, (out, earlier) =>
          dropoutCall(width, node.rate, [out, gradient, dropoutKeys.get(number), earlier]),
        );
        break;
      case "sum":
        this.#flow(a, (out, earlier) => ({ op: Op.spread, width: depth, operands: [out, gradient, earlier] }));
        break;
      case "dots":
        this.#flow(a, (out, earlier) => ({
          op: Op.dotsGradient,
          width: depth / node.dim,
          depth: node.dim,
          operands: [out, this.layout.values[a], gradient, earlier],
        }));
    }
  }

  /** ReLU's gradient, fused into the product that completed the gradient where there is one. */
  #mask(number: number, gradient: Operand): void {
    const writer = this.#writers.get(number) as Call;
    const activation = this.layout.values[number];
    if (writer.op === Op.product) writer.operands[PRODUCT_MASK] = activation;
    else this.calls.push({ op: Op.mask, width: this.graph[number].width, operands: [gradient, activation] });
  }

  #linear(number: number, gradient: Operand): void {
    const { weight, bias } = this.layout.layers.get(number) as Layer;
    const [depth, width] = weight.shape;
    const [input] = this.graph[number].inputs;
    const isMasked = hasZeros(this.graph, number);
    const sumOf = ({ offset }: Parameter): Operand => ({
      scope: Scope.lane,
      offset: this.layout.laneStart + offset,
      stride: width,
    });
    this.calls.push({
      op: Op.weightGradient,
      label: `${nodeName(this.graph, number)} weight gradient`,
      width,
      depth,
      flags: (hasZeros(this.graph, input) ? Flag.sparseInput : 0) | (isMasked ? Flag.sparseGradient : 0),
      operands: [sumOf(weight), bias && sumOf(bias), this.layout.values[input], gradient],
    });
    this.#flow(input, (out, earlier) => ({
      op: Op.product,
      width: depth,
      depth: width,
      flags: Flag.transposed | (isMasked ? Flag.sparseInput : 0),
      operands: [out, gradient, matrixOf(weight), earlier],
    }));
  }
}

/** The loss and every gradient, to run after the forward calls on the same tile. */
export function compileBackward(graph: Graph, layout: Layout): Call[] {
  return new BackwardPass(graph, layout).calls.filter((call) => !isIdle(call));
}
