import { decodeSafetensors, type StoredTensor } from "../artifact/safetensors.js";
import { sum } from "../base/arrays.js";
import type { TableHandle } from "../embedding/embeddings.js";
import type { TablePiece } from "../embedding/pieces.js";
import type { Shard } from "../embedding/shard.js";
import type { Kernels } from "../native/kernels.js";
import { pathIn, readSmallFile } from "../storage/open.js";
import type { Storage } from "../storage/storage.js";
import {
  DamageError,
  decodeManifest,
  MANIFEST_FILE,
  type Manifest,
  type PieceFile,
  type StoredFile,
  type StoredTable,
} from "./manifest.js";
import { tensorsToPiece } from "./tensors.js";

export async function readManifest(storage: Storage, name: string, kernels: Kernels): Promise<Manifest> {
  const path = pathIn(storage, `${name}/${MANIFEST_FILE}`);
  const bytes = await readSmallFile(storage, `${name}/${MANIFEST_FILE}`);
  if (!bytes) throw new DamageError(`${path} is missing`);
  return decodeManifest(bytes, path, kernels);
}

export interface Link {
  name: string;
  manifest: Manifest;
}

/** One step's state: a base, and the deltas that lead from it. Every file read is checked against its checksum. */
export class Checkpoint {
  readonly #buffers = [Buffer.alloc(0), Buffer.alloc(0)];

  private constructor(
    readonly storage: Storage,
    /** The base first. */
    readonly chain: readonly Link[],
    private readonly kernels: Kernels,
  ) {}

  /** The manifests of `known` are not read again, if this checkpoint follows it. */
  static async open(storage: Storage, name: string, kernels: Kernels, known?: Checkpoint): Promise<Checkpoint> {
    const chain = [{ name, manifest: await readManifest(storage, name, kernels) }];
    for (let child = chain[0]; child.manifest.parent; child = chain[chain.length - 1]) {
      const { parent, step } = child.manifest;
      if (known?.name === parent.name && known.manifest.crc32c === parent.crc32c)
        return new Checkpoint(storage, [...known.chain, ...chain.reverse()], kernels);
      const manifest = await readManifest(storage, parent.name, kernels);
      if (manifest.crc32c !== parent.crc32c || manifest.step >= step) {
        throw new DamageError(
          `${pathIn(storage, `${parent.name}/${MANIFEST_FILE}`)} is not the one that ${child.name} was saved after`,
        );
      }
      chain.push({ name: parent.name, manifest });
    }
    return new Checkpoint(storage, chain.reverse(), kernels);
  }

  get name(): string {
    return this.chain[this.chain.length - 1].name;
  }

  get path(): string {
    return pathIn(this.storage, this.name);
  }

  get manifest(): Manifest {
    return this.chain[this.chain.length - 1].manifest;
  }

  /** Valid until the next read. */
  async dense(): Promise<Map<string, StoredTensor>> {
    return this.manifest.dense ? this.#read(this.name, this.manifest.dense, 0) : new Map();
  }

  /** Makes room in an index for the most ids that the table has along the chain. */
  reserve(table: string, { group, number }: TableHandle): void {
    const stored = this.chain.flatMap(({ manifest }) => manifest.tables.filter(({ name }) => name === table));
    const listed = sum(stored.flatMap(({ files }) => files.map((file) => file.ids)));
    group.index.reserve(number, Math.min(listed, Math.max(...stored.map(({ rows, waiting }) => rows + waiting))));
  }

  /** A table's pieces in the order to apply them, or those with ids of a shard. Each is valid until the next is asked for. */
  async *pieces(table: string, shard?: Shard): AsyncGenerator<TablePiece> {
    const files = this.chain.flatMap(({ name, manifest }) => {
      const stored = manifest.tables.find((one) => one.name === table) as StoredTable;
      const isNeeded = ({ partitions: [first, last] }: PieceFile): boolean => shard?.overlap(first, last + 1) !== 0;
      return stored.files.filter(isNeeded).map((file) => ({ folder: name, file }));
    });
    const start = (at: number): Promise<Map<string, StoredTensor>> | undefined => {
      const reading = files[at] && this.#read(files[at].folder, files[at].file, at % 2);
      reading?.catch(() => {}); // It is awaited in its turn.
      return reading;
    };
    for (let at = 0, reading = start(0); reading; at++) {
      const tensors = await reading;
      reading = start(at + 1);
      yield tensorsToPiece(files[at].file.kind, tensors);
    }
  }

  /** Valid until the next read. */
  async piece(link: Link, file: PieceFile): Promise<TablePiece> {
    return tensorsToPiece(file.kind, await this.#read(link.name, file, 0));
  }

  /** Checks the files of this checkpoint's own folder, and returns how many they are. */
  async verify(): Promise<number> {
    const { dense, tables } = this.manifest;
    const files = [...(dense ? [dense] : []), ...tables.flatMap((table) => table.files)];
    for (const file of files) await this.#read(this.name, file, 0);
    return files.length + 1;
  }

  async #read(folder: string, file: StoredFile, buffer: number): Promise<Map<string, StoredTensor>> {
    const path = pathIn(this.storage, `${folder}/${file.name}`);
    const bytes = await this.storage.read(`${folder}/${file.name}`, (size) => {
      if (size !== file.bytes)
        throw new DamageError(
          `${path} is cut off or altered: it has ${size} bytes, not ${file.bytes}, and fails its checksum`,
        );
      if (this.#buffers[buffer].length < size) this.#buffers[buffer] = Buffer.allocUnsafeSlow(size);
      return this.#buffers[buffer].subarray(0, size);
    });
    if (!bytes) throw new DamageError(`${path} is missing`);
    if (this.kernels.crc32c({ bytes, previous: 0 }) !== file.crc32c)
      throw new DamageError(`${path} is altered: it does not match its checksum`);
    try {
      return decodeSafetensors(bytes);
    } catch {
      throw new DamageError(`${path} is not a safetensors file`);
    }
  }
}
