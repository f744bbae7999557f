import { COMPUTE_STAGE, Usage } from "./flags.js";
import { type FieldType, type FieldValues, isView, type Kernel, sourceOf, type View } from "./kernel.js";

/** The space for one dispatch's arguments: WebGPU aligns a binding to this many bytes. */
const ARGUMENT_BYTES = 256;
const MAX_DISPATCHES = 2048;
const MAX_GROUPS_IN_ROW = 65_535;

/** A buffer, with a number that no other has. */
export interface Allocation {
  raw: GPUBuffer;
  id: number;
}

interface Pipeline {
  pipeline: GPUComputePipeline;
  layout: GPUBindGroupLayout;
  fields: { name: string; type: "view" | FieldType }[];
  /** By the numbers of their buffers. */
  bindGroups: Map<string, GPUBindGroup>;
}

/** Compiles kernels and calls them. A submission's arguments all go to the device in one write. */
export class Pipelines {
  readonly #pipelines = new Map<Kernel, Pipeline>();
  readonly #words = new Uint32Array((MAX_DISPATCHES * ARGUMENT_BYTES) / 4);
  readonly #floats = new Float32Array(this.#words.buffer);
  readonly #arguments: GPUBuffer;
  /** Stands in for a view that is left out. */
  readonly #empty: Allocation;
  #dispatches = 0;

  constructor(private readonly device: GPUDevice) {
    this.#arguments = device.createBuffer({ size: this.#words.byteLength, usage: Usage.uniform | Usage.copyTarget });
    this.#empty = { raw: device.createBuffer({ size: 16, usage: Usage.storage }), id: -1 };
  }

  get isFull(): boolean {
    return this.#dispatches === MAX_DISPATCHES;
  }

  dispatch(
    pass: GPUComputePassEncoder,
    kernel: Kernel,
    groups: number,
    values: FieldValues,
    allocationOf: (view: View) => Allocation,
  ): void {
    const { pipeline, layout, fields, bindGroups } = this.#pipelines.get(kernel) ?? this.#compile(kernel);
    const start = this.#dispatches++ * ARGUMENT_BYTES;
    const bound: Allocation[] = [];
    let at = start / 4;
    this.#words[at++] = groups;
    let key = "";
    for (const { name, type } of fields) {
      if (type === "view") {
        const view = values[name] as View | undefined;
        const allocation = view ? allocationOf(view) : this.#empty;
        bound.push(allocation);
        key += `,${allocation.id},`;
        this.#words[at++] = view ? 1 : 0;
        this.#words[at++] = view?.offset ?? 0;
        this.#words[at++] = view?.stride ?? 0;
      } else (type === "f32" ? this.#floats : this.#words)[at++] = (values[name] as number | undefined) ?? 0;
    }
    const bindGroup = bindGroups.get(key) ?? this.#bind(layout, bound);
    bindGroups.set(key, bindGroup);
    const height = Math.ceil(groups / MAX_GROUPS_IN_ROW);
    pass.setPipeline(pipeline);
    pass.setBindGroup(0, bindGroup, [start]);
    pass.dispatchWorkgroups(Math.ceil(groups / height), height);
  }

  /** Call it before each submission. Returns the bytes that it has sent. */
  sendArguments(): number {
    const bytes = this.#dispatches * ARGUMENT_BYTES;
    if (bytes > 0) this.device.queue.writeBuffer(this.#arguments, 0, this.#words.buffer, 0, bytes);
    this.#dispatches = 0;
    return bytes;
  }

  /** Call it when a buffer is freed. */
  unbind({ id }: Allocation): void {
    for (const { bindGroups } of this.#pipelines.values())
      for (const key of bindGroups.keys()) if (key.includes(`,${id},`)) bindGroups.delete(key);
  }

  #bind(layout: GPUBindGroupLayout, bound: readonly Allocation[]): GPUBindGroup {
    const resources = [{ buffer: this.#arguments, size: ARGUMENT_BYTES }, ...bound.map(({ raw }) => ({ buffer: raw }))];
    return this.device.createBindGroup({
      layout,
      entries: resources.map((resource, binding) => ({ binding, resource })),
    });
  }

  #compile(kernel: Kernel): Pipeline {
    const { device } = this;
    const bindings: GPUBufferBindingLayout[] = [{ type: "uniform", hasDynamicOffset: true }];
    for (const type of Object.values(kernel.fields))
      if (isView(type)) bindings.push({ type: type.startsWith("read") ? "read-only-storage" : "storage" });
    const layout = device.createBindGroupLayout({
      entries: bindings.map((buffer, binding) => ({ binding, visibility: COMPUTE_STAGE, buffer })),
    });
    const pipeline = device.createComputePipeline({
      label: kernel.name,
      layout: device.createPipelineLayout({ bindGroupLayouts: [layout] }),
      compute: { module: device.createShaderModule({ label: kernel.name, code: sourceOf(kernel) }) },
    });
    const fields: Pipeline["fields"] = Object.entries(kernel.fields).map(([name, type]) => ({
      name,
      type: isView(type) ? "view" : type,
    }));
    const compiled = { pipeline, layout, fields, bindGroups: new Map() };
    this.#pipelines.set(kernel, compiled);
    return compiled;
  }
}
