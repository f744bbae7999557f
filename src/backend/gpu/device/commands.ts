import { asWords, grown } from "../../../base/arrays.js";
import { Faults } from "./faults.js";
import { Usage } from "./flags.js";
import type { Gpu, ProfileEntry } from "./gpu.js";
import type { DeviceBuffer, FieldValues, Kernel, View } from "./kernel.js";
import { requireFits } from "./memory.js";
import { type Allocation, Pipelines } from "./pipelines.js";
import { Readback } from "./readback.js";
import { Timer } from "./timer.js";

const MIN_UPLOAD_WORDS = 2 ** 18;

const copyOf = (bytes: ArrayBuffer): ArrayBuffer => bytes.slice(0);

interface TrackedAllocation extends Allocation {
  /** The last submission that uses it. */
  usedIn: number;
}

/** Records calls for a WebGPU device, and submits them together. */
export class Commands implements Gpu {
  readonly maxWords: number;
  readonly counters = { submissions: 0, dispatches: 0, bytesSent: 0, bytesReceived: 0 };
  profiled: ProfileEntry | undefined;
  readonly #faults: Faults;
  readonly #pipelines: Pipelines;
  readonly #readback: Readback;
  readonly #timer: Timer | undefined;
  readonly #allocations = new WeakMap<DeviceBuffer, TrackedAllocation>();
  #nextId = 0;
  #encoder: GPUCommandEncoder | undefined;
  #pass: { encoder: GPUComputePassEncoder; profiled: ProfileEntry | undefined } | undefined;
  #afterSubmission: (() => void)[] = [];
  /** `upload` fills the first from its start, and the others are full. */
  #uploads: DeviceBuffer[] = [];
  #uploadedWords = 0;
  #unshared = new Int32Array(0);

  constructor(
    private readonly device: GPUDevice,
    readonly name: string,
  ) {
    const { maxBufferSize, maxStorageBufferBindingSize } = device.limits;
    this.maxWords = 4 * Math.floor(Math.min(maxBufferSize, maxStorageBufferBindingSize) / 16);
    this.#faults = new Faults(device);
    this.#pipelines = new Pipelines(device);
    this.#readback = new Readback(device, this.#faults);
    this.#timer = device.features.has("timestamp-query") ? new Timer(device) : undefined;
  }

  get hasFailed(): boolean {
    return this.#faults.first !== undefined;
  }

  allocate(buffer: DeviceBuffer, words: number): void {
    this.free(buffer);
    // Kernels may read a buffer four words at a time.
    buffer.words = 4 * Math.ceil(Math.max(1, words) / 4);
    const usage = Usage.storage | Usage.copySource | Usage.copyTarget;
    const raw = this.device.createBuffer({ size: 4 * buffer.words, usage });
    this.#allocations.set(buffer, { raw, id: this.#nextId++, usedIn: -1 });
  }

  free(buffer: DeviceBuffer): void {
    const allocation = this.#allocations.get(buffer);
    if (!allocation) return;
    this.#allocations.delete(buffer);
    buffer.words = 0;
    this.#pipelines.unbind(allocation);
    if (this.#isInUse(allocation)) this.#afterSubmission.push(() => allocation.raw.destroy());
    else allocation.raw.destroy();
  }

  write({ buffer, offset }: View, values: Float32Array | Int32Array): void {
    const allocation = this.#allocationOf(buffer);
    // A write goes ahead of all commands that are not yet submitted.
    if (this.#isInUse(allocation)) this.#flush();
    this.#send(allocation, offset, values);
  }

  upload(values: Float32Array | Int32Array, stride = 0): View {
    requireFits(this, values.length, "a batch");
    const needed = this.#uploadedWords + values.length;
    if (this.#uploads.length === 0 || needed > this.#uploads[0].words) {
      const buffer = { words: 0 };
      this.allocate(buffer, Math.max(values.length, Math.min(this.maxWords, Math.max(MIN_UPLOAD_WORDS, 2 * needed))));
      this.#uploads.unshift(buffer);
      this.#uploadedWords = 0;
    }
    const view = { buffer: this.#uploads[0], offset: this.#uploadedWords, stride };
    this.#uploadedWords += values.length;
    this.#send(this.#allocationOf(view.buffer), view.offset, values);
    return view;
  }

  run(kernel: Kernel, groups: number, values: FieldValues): void {
    if (groups === 0) return;
    if (this.#pipelines.isFull) this.#flush();
    const { profiled } = this;
    if (!this.#pass || this.#pass.profiled !== profiled) {
      const timestampWrites = profiled && this.#timer?.writesFor(profiled);
      this.#pass = { encoder: this.#outsidePass().beginComputePass(timestampWrites && { timestampWrites }), profiled };
    }
    this.#pipelines.dispatch(this.#pass.encoder, kernel, groups, values, ({ buffer }) => this.#use(buffer));
    this.counters.dispatches++;
  }

  copy(from: DeviceBuffer, to: DeviceBuffer): void {
    this.#outsidePass().copyBufferToBuffer(this.#use(from).raw, 0, this.#use(to).raw, 0, 4 * from.words);
  }

  clear({ buffer, offset }: View, words: number): void {
    if (words > 0) this.#outsidePass().clearBuffer(this.#use(buffer).raw, 4 * offset, 4 * words);
  }

  read(from: View, words: number): Promise<ArrayBuffer> {
    return this.borrow(from, words, copyOf);
  }

  async borrow<T>({ buffer, offset }: View, words: number, use: (bytes: ArrayBuffer) => T): Promise<T> {
    if (words === 0) return use(new ArrayBuffer(0));
    queueMicrotask(() => this.submit());
    return this.#readRaw(this.#use(buffer).raw, 4 * offset, 4 * words, use);
  }

  submit(): void {
    this.#flush();
    for (const full of this.#uploads.splice(1)) this.free(full);
    this.#uploadedWords = 0;
  }

  #readRaw<T>(source: GPUBuffer, start: number, bytes: number, use: (bytes: ArrayBuffer) => T): Promise<T> {
    const target = this.#readback.take(bytes);
    this.#outsidePass().copyBufferToBuffer(source, start, target, 0, bytes);
    this.counters.bytesReceived += bytes;
    return new Promise((resolve) => this.#afterSubmission.push(() => resolve(this.#readback.read(target, bytes, use))));
  }

  #send({ raw }: Allocation, offset: number, values: Float32Array | Int32Array): void {
    if (values.length === 0) return;
    const own = values.buffer instanceof SharedArrayBuffer ? this.#unshare(values) : values;
    this.device.queue.writeBuffer(raw, 4 * offset, own.buffer, own.byteOffset, own.byteLength);
    this.counters.bytesSent += own.byteLength;
  }

  /** Dawn crashes on shared memory, which a batch lies in. The copy is valid until the next call. */
  #unshare(values: Float32Array | Int32Array): Int32Array {
    this.#unshared = grown(this.#unshared, values.length);
    this.#unshared.set(asWords(values));
    return this.#unshared.subarray(0, values.length);
  }

  #flush(): void {
    if (!this.#encoder) return;
    const encoder = this.#outsidePass();
    this.#timer?.resolve(encoder, (source, bytes) => this.#readRaw(source, 0, bytes, copyOf));
    this.counters.bytesSent += this.#pipelines.sendArguments();
    this.device.queue.submit([encoder.finish()]);
    this.#encoder = undefined;
    this.counters.submissions++;
    this.#faults.collect();
    for (const action of this.#afterSubmission.splice(0)) action();
  }

  #outsidePass(): GPUCommandEncoder {
    this.#pass?.encoder.end();
    this.#pass = undefined;
    this.#encoder ??= this.device.createCommandEncoder();
    return this.#encoder;
  }

  #isInUse({ usedIn }: TrackedAllocation): boolean {
    return usedIn === this.counters.submissions;
  }

  #use(buffer: DeviceBuffer): Allocation {
    const allocation = this.#allocationOf(buffer);
    allocation.usedIn = this.counters.submissions;
    return allocation;
  }

  /** A tensor without columns or rows has had no reason to be allocated. */
  #allocationOf(buffer: DeviceBuffer): TrackedAllocation {
    if (!this.#allocations.has(buffer)) this.allocate(buffer, 0);
    return this.#allocations.get(buffer) as TrackedAllocation;
  }
}
