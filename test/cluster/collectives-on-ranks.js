// Each rank makes every kind of collective call; rank 0 prints what all of them got.
import { loadBinding } from "../../dist/cluster/binding.js";
import { cpusOf } from "../../dist/cluster/cpus.js";
import { onAllRanks } from "../../dist/cluster/join.js";
import { gatherOnFirst, onFirstRank, shareError } from "../../dist/cluster/values.js";
import { InputError } from "../../dist/index.js";
import { DenseSum } from "../../dist/train/dense-sum.js";

const refusal = (call) => {
  try {
    call();
  } catch (error) {
    return error.message;
  }
};

await onAllRanks(async (cluster) => {
  const { rank, size } = cluster;
  const perRank = (count) => Int32Array.from({ length: size }, (_, other) => count(other));
  const got = { threads: cluster.threads, cpus: cpusOf(process.pid) };

  const [sum, most] = [new Float32Array(100_000), new Float64Array(2)];
  const summing = cluster.allReduce(
    sum.map((_, at) => at * (rank + 1)),
    sum,
    "sum",
  );
  cluster.allReduce(Float64Array.of(2 ** 40 + rank, -rank - 1), most, "max").wait();
  await summing.done();
  Object.assign(got, { sum: [sum[1], sum[99_999]], most: [...most] });

  // Rank r sends r values to everyone, so rank 0 sends none.
  const mail = Int32Array.from({ length: rank * size }, (_, at) => 10 * rank + Math.floor(at / rank));
  const [received, gathered] = [new Int32Array(3), new Int32Array(3)];
  const sizes = perRank((other) => other);
  cluster
    .allToAll(
      mail,
      perRank(() => rank),
      received,
      sizes,
    )
    .wait();
  cluster.allGather(new Int32Array(rank).fill(rank), gathered, sizes).wait();
  Object.assign(got, { received: [...received], gathered: [...gathered] });

  got.first = await onFirstRank(cluster, () => ({ text: "é", rank }));
  got.shared = await shareError(cluster, rank > 0 ? new InputError(`bad ${rank}`) : undefined).catch(String);

  const [two, binding] = [new Int32Array(2), loadBinding()];
  got.refusals = [
    () => binding.allToAll(two, sizes, received, sizes),
    () => binding.allToAll(received, two, received, sizes),
    () =>
      binding.allGather(
        received,
        gathered,
        perRank(() => -1),
      ),
    () => binding.allReduce(two, received, "sum"),
    () => binding.allReduce(two, new Float32Array(2), "sum"),
    () => binding.broadcast(new Uint8Array(4)),
    () => binding.broadcast([1]),
  ].map(refusal);

  got.adacons = JSON.parse(process.argv[2]).map(({ gradients, shares }) => {
    const gradient = Float32Array.from(gradients[rank], (value) => value * shares[rank] * 8);
    const dense = new DenseSum(cluster);
    const views = { all: gradient, byParameter: [0, 2].map((offset) => gradient.subarray(offset, offset + 2)) };
    dense.weighByConsensus(views, shares[rank], 8);
    dense.start(views)();
    return Array.from(gradient, (value) => value / 8);
  });
  const all = await gatherOnFirst(cluster, got);
  if (rank === 0) console.log(JSON.stringify(all));
});
