// Collectives over numbers and plain values, by which ranks agree on a decision.
import { isDeepStrictEqual } from "node:util";
import { deserialize, serialize } from "node:v8";
import { asBytes, sum } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import { keyPath } from "../base/words.js";
import type { Communicator, Reduction } from "./communicator.js";
import { fromRankFailure, toRankFailure } from "./failure.js";

/** Each number, summed or maximized over the ranks. */
export function reduce(cluster: Communicator, reduction: Reduction, numbers: ArrayLike<number>): Float64Array {
  const own = new Float64Array(numbers);
  if (cluster.size === 1) return own;
  const result = new Float64Array(numbers.length);
  cluster.allReduce(own, result, reduction).wait();
  return result;
}

export function onAnyRank(cluster: Communicator, holds: boolean): boolean {
  return cluster.size === 1 ? holds : reduce(cluster, "max", [Number(holds)])[0] > 0;
}

/** Every rank's numbers, where every rank has the same count. */
export function gatherNumbers(cluster: Communicator, numbers: readonly number[]): Float64Array[] {
  const { length } = numbers;
  const all = new Float64Array(cluster.size * length);
  cluster.allGather(Float64Array.from(numbers), all, new Int32Array(cluster.size).fill(length)).wait();
  return Array.from({ length: cluster.size }, (_, rank) => all.subarray(rank * length, (rank + 1) * length));
}

/** Every rank's words in a new array, and where this rank's start. */
export function gatherWords(cluster: Communicator, words: Int32Array): { all: Int32Array; start: number } {
  const counts = Int32Array.from(gatherNumbers(cluster, [words.length]), ([count]) => count);
  const all = new Int32Array(sum(counts));
  cluster.allGather(words, all, counts).wait();
  return { all, start: sum(counts.subarray(0, cluster.rank)) };
}

function toWords(value: unknown): Int32Array {
  const bytes = serialize(value);
  const words = new Int32Array(Math.ceil(bytes.length / 4));
  bytes.copy(asBytes(words));
  return words;
}

function fromWords<T>(words: Int32Array, counts: Int32Array): T[] {
  let end = 0;
  return Array.from(counts, (count) => {
    end += count;
    return deserialize(asBytes(words.subarray(end - count, end))) as T;
  });
}

async function gatherCounts(cluster: Communicator, count: number): Promise<Int32Array> {
  const counts = new Int32Array(cluster.size);
  await cluster.allGather(Int32Array.of(count), counts, new Int32Array(cluster.size).fill(1)).done();
  return counts;
}

/** Every rank's value, on every rank. */
export async function gatherValues<T>(cluster: Communicator, value: T): Promise<T[]> {
  if (cluster.size === 1) return [value];
  const words = toWords(value);
  const counts = await gatherCounts(cluster, words.length);
  const all = new Int32Array(sum(counts));
  await cluster.allGather(words, all, counts).done();
  return fromWords(all, counts);
}

/** Every rank's value on rank 0, and none on the others. */
export async function gatherOnFirst<T>(cluster: Communicator, value: T): Promise<T[]> {
  if (cluster.size === 1) return [value];
  const words = toWords(value);
  const counts = await gatherCounts(cluster, words.length);
  if (cluster.rank > 0) counts.fill(0);
  const all = new Int32Array(sum(counts));
  await cluster.allToAll(words, new Int32Array(cluster.size).with(0, words.length), all, counts).done();
  return cluster.rank > 0 ? [] : fromWords(all, counts);
}

/** Rank 0 does the work, and every rank gets its result. */
export async function onFirstRank<T>(cluster: Communicator, work: () => T | Promise<T>): Promise<T> {
  if (cluster.size === 1) return work();
  const result = cluster.rank === 0 ? await work() : undefined;
  const own = toWords(result);
  const count = Int32Array.of(own.length);
  await cluster.broadcast(count).done();
  const words = cluster.rank === 0 ? own : new Int32Array(count[0]);
  await cluster.broadcast(words).done();
  return cluster.rank === 0 ? (result as T) : fromWords<T>(words, count)[0];
}

const sharedErrors = new WeakSet<object>();

/** If any rank has an error, throws the lowest such rank's on all. The ranks stay in step, so they can still save. */
export async function shareError(cluster: Communicator, error: unknown): Promise<void> {
  const failures = await gatherValues(cluster, error === undefined ? undefined : toRankFailure(error, cluster.rank));
  const first = failures.find(Boolean);
  if (!first) return;
  const shared = failures.every((failure) => failure?.message === first.message) ? error : fromRankFailure(first);
  if (shared instanceof Object) sharedErrors.add(shared);
  throw shared;
}

/** Does work that may fail on some ranks only. If it fails on any, it throws on all, as `shareError` does. */
export async function tryOnAllRanks(cluster: Communicator, work: () => unknown): Promise<void> {
  let failure: unknown;
  try {
    await work();
  } catch (error) {
    failure = error ?? new Error(String(error));
  }
  await shareError(cluster, failure);
}

/** Whether all ranks have caught this error at the same place, so that they can still save. */
export function isSharedError(cluster: Communicator, error: unknown): boolean {
  return cluster.size === 1 || sharedErrors.has(error as object);
}

function firstDifference(one: unknown, other: unknown): string[] | undefined {
  if (typeof one !== "object" || typeof other !== "object" || !one || !other)
    return isDeepStrictEqual(one, other) ? undefined : [];
  for (const key of new Set([...Object.keys(one), ...Object.keys(other)])) {
    const path = firstDifference(Reflect.get(one, key), Reflect.get(other, key));
    if (path) return [key, ...path];
  }
  return undefined;
}

/** Refuses ranks whose `facts` differ from rank 0's, and names the first key in which they do. */
export async function requireSame(cluster: Communicator, facts: object, remedy: string): Promise<void> {
  if (cluster.size === 1) return;
  const first = await onFirstRank(cluster, () => facts);
  const path = firstDifference(first, facts);
  const [there, here] = [first, facts].map((root) =>
    (JSON.stringify(path?.reduce((part, key) => Reflect.get(part, key), root)) ?? "not set").slice(0, 200),
  );
  const own = path && `${keyPath(path)} is ${there} on rank 0, but ${here} on rank ${cluster.rank}`;
  const difference = (await gatherValues(cluster, own)).find(Boolean);
  if (difference) throw new InputError(`the ranks differ: ${difference}; ${remedy}`);
}
