// Gives a trained network further features, without changing a score or the shape of a parameter.
//
// The saved graph is edited, so this suits any model. Its inputs get the new features as further columns. Where it read
// an input, it now reads the old columns plus a linear function of the new ones. That function starts at 0: either the
// embeddings do, as in a new table, or else the weights that they are multiplied by. A model's members
// share the new tables, and each has its own columns of the function.
import { sum } from "../base/arrays.js";
import { countsWidth, denseCount, embeddingUses, rateNames, type Schema, tableUses } from "../features/schema.js";
import { type Graph, nodeListOf } from "../graph/graph.js";
import { isOp, NodeList, type OpNode } from "../graph/node-list.js";
import { add } from "../graph/ops/elementwise/add.js";
import { multiply } from "../graph/ops/elementwise/multiply.js";
import { concat } from "../graph/ops/layout/concat.js";
import { slice } from "../graph/ops/layout/slice.js";
import { constant } from "../graph/ops/leaves/constant.js";
import { input } from "../graph/ops/leaves/input.js";
import { type Initializer, parameter } from "../graph/ops/leaves/parameter.js";
import { matmul } from "../graph/ops/vector/matmul.js";
import type { Tensor } from "../graph/tensor.js";
import { type TaskSpec, tasksOf } from "../tasks/tasks.js";
import { storedUse } from "./members.js";
import { rateNumbers } from "./rates.js";
import type { ModelDescription } from "./spec.js";

/** An input of the saved graph, by its node's number there. */
interface WidenedInput {
  node: number;
  name: string;
  old: Tensor;
  /** The new features' columns. Those that start at 0 are apart from the others. */
  zeros: Tensor[];
  others: Tensor[];
}

class GraphEditor {
  readonly #list = new NodeList();
  readonly #saved: OpNode[];
  /** By the number of a saved node: what its readers read now. */
  readonly #moved = new Map<number, Tensor>();
  /** Starts the names of the new parameters. */
  readonly #prefix: string;

  constructor(
    private readonly graph: Graph,
    private readonly before: Schema,
    private readonly after: Schema,
    private readonly tasks: readonly TaskSpec[],
  ) {
    this.#saved = nodeListOf(graph).nodes;
    this.#prefix = `added.${before.features.length}`;
  }

  /** With `isLinear`, the model only sums its embeddings, as it does wide weights. */
  edit(isLinear: boolean): Graph {
    const [dense, embeddings, wide] = ["dense", "embeddings", "wide"].map((name) => this.#widen(name));
    const inputs = [dense, embeddings].filter((one) => one !== undefined);
    const zeros = isLinear ? [] : inputs.flatMap((one) => one.zeros);
    const others = [...inputs.flatMap((one) => one.others), ...this.#newRates()];
    for (const target of inputs.filter(({ old }) => old.width > 0)) {
      // As an orthogonal matrix would, this keeps the length of an embedding.
      const uniform = Math.sqrt(3 / target.old.width);
      this.#addProjection(target, zeros, "embeddings", { uniform });
      this.#addProjection(target, others, "others", { constant: 0 });
    }
    for (const summed of [wide, isLinear ? embeddings : undefined]) if (summed) this.#addToSum(summed);
    return this.#withSavedNodes();
  }

  /** Undefined if the model has no such input, or has no wide weights. */
  #widen(name: string): WidenedInput | undefined {
    const { apply, nodes } = this.#list;
    const node = this.#saved.findIndex((one) => isOp(one, input) && one.name === name);
    const saved = this.#saved[node];
    if (!saved || !isOp(saved, input) || (name === "wide" && saved.attributes.width === 0)) return undefined;
    const { width, source } = saved.attributes;
    const oldTables = new Set(tableUses(this.before).map(({ table }) => table));
    const added = embeddingUses(this.after).slice(embeddingUses(this.before).length);
    const uses = added.map((use) => storedUse(use, this.graph.members));
    const spans =
      source.kind === "embeddings"
        ? uses.map(({ table, dim }) => ({
            width: name === "wide" ? width / source.features.length : dim,
            isZero: !oldTables.has(table),
          }))
        : [{ width: denseCount(this.after) - denseCount(this.before), isZero: false }].filter((one) => one.width > 0);
    const features = source.kind === "embeddings" && {
      features: [...source.features, ...uses.map(({ name }) => name)],
    };
    const whole = apply(input, [], {
      width: width + sum(spans.map((one) => one.width)),
      source: { ...source, ...features },
    });
    nodes[whole.node].name = name;
    const old = spans.length === 0 ? whole : apply(slice, [whole], { from: 0, width });
    const widened: WidenedInput = { node, name, old, zeros: [], others: [] };
    let from = width;
    for (const span of spans) {
      widened[span.isZero ? "zeros" : "others"].push(apply(slice, [whole], { from, width: span.width }));
      from += span.width;
    }
    this.#moved.set(node, old);
    return widened;
  }

  /** The numbers that the new rates give, if there are any. Their counts follow the old rates' in one input. */
  #newRates(): Tensor[] {
    const { apply, nodes } = this.#list;
    const features = rateNames(this.after);
    const [old, width] = [countsWidth(this.before), countsWidth(this.after)];
    if (width === old) return [];
    const whole = apply(input, [], { width, source: { kind: "counts", features } });
    nodes[whole.node].name = "counts";
    const saved = this.#saved.findIndex((one) => isOp(one, input) && one.name === "counts");
    if (saved >= 0) this.#moved.set(saved, apply(slice, [whole], { from: 0, width: old }));
    const added = saved >= 0 ? apply(slice, [whole], { from: old, width: width - old }) : whole;
    return [rateNumbers(apply, added, this.after, tasksOf(this.tasks))];
  }

  #addTo({ node }: WidenedInput, term: Tensor): void {
    this.#moved.set(node, this.#list.apply(add, [this.#moved.get(node) as Tensor, term], {}));
  }

  #joined(parts: Tensor[]): Tensor {
    return parts.length === 1 ? parts[0] : this.#list.apply(concat, parts, {});
  }

  #addProjection(target: WidenedInput, parts: Tensor[], name: string, initializer: Initializer): void {
    if (parts.length === 0) return;
    const { apply, nodes } = this.#list;
    const x = this.#joined(parts);
    const weight = apply(parameter, [], { shape: [x.width, target.old.width], initializer });
    nodes[weight.node].name = `${this.#prefix}.${name}_to_${target.name}.weight`;
    this.#addTo(target, apply(matmul, [x, weight], { transposed: false }));
  }

  /** The model adds up this input's features, so each of them gets an equal share of the new ones' sum. */
  #addToSum(target: WidenedInput): void {
    const { apply } = this.#list;
    if (target.zeros.length === 0) return;
    const total = target.zeros.reduce((one, other) => apply(add, [one, other], {}));
    const count = target.old.width / total.width;
    const share = apply(multiply, [total, apply(constant, [], { shape: [total.width], values: [1 / count] })], {});
    this.#addTo(target, this.#joined(Array(count).fill(share)));
  }

  #withSavedNodes(): Graph {
    const { apply, nodes } = this.#list;
    const moved = (node: number): Tensor => this.#moved.get(node) as Tensor;
    for (const [number, { op, inputs, attributes, name }] of this.#saved.entries()) {
      if (this.#moved.has(number)) continue;
      const made = apply(op, inputs.map(moved), attributes);
      nodes[made.node].name = name;
      this.#moved.set(number, made);
    }
    const renumbered = (byName: Graph["outputs"]): Graph["outputs"] =>
      Object.fromEntries(Object.entries(byName).map(([name, node]) => [name, moved(node).node]));
    return {
      ...this.graph,
      nodes: nodes.map(({ op, inputs, attributes, shape, name }) => ({
        op: op.name,
        inputs,
        attributes,
        shape: [...shape],
        name,
      })),
      outputs: renumbered(this.graph.outputs),
      losses: renumbered(this.graph.losses),
    };
  }
}

/** `after` has the model's features, and then more. Its new tables must start at 0. */
export function withAddedFeatures(
  { graph, schema: before, tasks }: ModelDescription,
  after: Schema,
  isLinear: boolean,
): Graph {
  return after.features.length === before.features.length
    ? graph
    : new GraphEditor(graph, before, after, tasks).edit(isLinear);
}
