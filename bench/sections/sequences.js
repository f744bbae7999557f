// DIN beside PyTorch, in the fastest of four forms, and BST. recloom's time includes its reading.
import { medianOf, ratio, stageShares, thousands } from "../support/figures.js";
import { historyRows } from "../support/histories.js";
import { runPeer, TURNS } from "../support/pytorch.js";
import { alternate, inCheckout, trainOnce, workloadPath } from "../support/runs.js";

/** Enough that starting is a small part of a run. */
const ROWS = 1_024_000;
const FORMS = {
  padded: [],
  "padded and compiled": ["--compile"],
  packed: ["--packed"],
  "packed and compiled": ["--packed", "--compile"],
};

export async function* measure(context) {
  const data = await historyRows(context, ROWS);
  const peer = [await context.torch(), inCheckout("bench/peers/torch_din.py"), workloadPath("din"), data];
  const models = [{}, { model: { type: "bst", sequence_hidden: [64] } }];
  const runs = await alternate(
    context,
    [
      ...models.map((config) => () => trainOnce(context, "din", data, config)),
      ...Object.values(FORMS).map((flags) => () => runPeer(context, [...peer, ...flags])),
    ],
    TURNS,
  );
  const [din, bst, ...peers] = runs.map((results) => medianOf(results, "samples_per_second"));
  yield ["DIN, rows a second over PyTorch's best", ratio(din, Math.max(...peers))];
  yield [
    "DIN in PyTorch",
    Object.keys(FORMS)
      .map((form, at) => `${form} ${thousands(peers[at])}`)
      .join(", "),
  ];
  yield ["DIN, where the time goes", stageShares(runs[0].find((result) => result.samples_per_second === din))];
  yield ["BST, rows a second", thousands(bst)];
}
