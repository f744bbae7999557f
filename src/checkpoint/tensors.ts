// The tensors of a checkpoint's files.

import type { StoredTensor } from "../artifact/safetensors.js";
import type { Network } from "../backend/cpu/network.js";
import type { TablePiece } from "../embedding/pieces.js";

/** A checkpoint's dense tensors without the optimizer's slots, which are named `PARAMETER/SLOT`. */
export function withoutSlots(tensors: ReadonlyMap<string, StoredTensor>): [string, StoredTensor][] {
  return [...tensors].filter(([name]) => !name.includes("/") || !tensors.has(name.slice(0, name.lastIndexOf("/"))));
}

export function layerOf(parameter: { name: string }): string {
  return parameter.name.replace(/\.(weight|bias)$/, "");
}

/** Views of the network's own memory: each parameter, and its slots as `NAME/SLOT`. */
export function denseTensors(
  network: Network,
  slots: readonly string[],
  isChosen = (_layer: string): boolean => true,
): Map<string, StoredTensor> {
  const tensors = new Map<string, StoredTensor>();
  for (const { name, shape, offset, length } of network.parameters.filter((parameter) =>
    isChosen(layerOf(parameter)),
  )) {
    tensors.set(name, { dtype: "F32", shape, data: network.weights.subarray(offset, offset + length) });
    for (const [slot, slotName] of slots.entries()) {
      const start = slot * network.weights.length + offset;
      tensors.set(`${name}/${slotName}`, { dtype: "F32", shape, data: network.slots.subarray(start, start + length) });
    }
  }
  return tensors;
}

export function pieceTensors(piece: TablePiece, width: number): Map<string, StoredTensor> {
  const count = piece.ids.length / 2;
  const slots = piece.slots?.length ? piece.slots : undefined;
  const all: [string, StoredTensor["dtype"], number[], StoredTensor["data"] | undefined][] = [
    ["ids", "I64", [count], piece.ids],
    ["counts", "I32", [count], piece.counts],
    ["last_steps", "I32", [count], piece.lastSteps],
    ["last_times", "U32", [count], piece.lastTimes],
    ["weights", "F32", [count, width], piece.weights],
    ["slots", "F32", [count, (slots?.length ?? 0) / count / width, width], slots],
  ];
  return new Map(all.flatMap(([name, dtype, shape, data]) => (data ? [[name, { dtype, shape, data }]] : [])));
}

export function tensorsToPiece(kind: TablePiece["kind"], tensors: ReadonlyMap<string, StoredTensor>): TablePiece {
  const words = (name: string): Int32Array | undefined => tensors.get(name)?.data as Int32Array | undefined;
  const floats = (name: string): Float32Array | undefined => tensors.get(name)?.data as Float32Array | undefined;
  return {
    kind,
    ids: words("ids") ?? new Int32Array(0),
    counts: words("counts"),
    lastSteps: words("last_steps"),
    lastTimes: words("last_times"),
    weights: floats("weights"),
    slots: floats("slots"),
  };
}
