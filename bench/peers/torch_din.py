#!/usr/bin/env python3
"""The PyTorch CPU baseline for DIN: trains the model of bench/workloads/din.toml on bench/support/histories.js's rows.

    torch_din.py WORKLOAD.toml TRAIN.csv [--packed] [--compile]

Needs torch, numpy and pandas. Prints one JSON line. `samples_per_second` counts training steps alone: reading,
making the batches and the warm-up steps are left out. Like recloom, it computes the candidate's term of the attention
once for each example.
"""

import argparse
import json
import time
import tomllib

import numpy as np
import pandas as pd
import torch
from torch import nn
from torch_peer import Table, keep_heap, mlp

IDS, LISTS = ["item", "category", "user", "hour"], {"items": "item", "categories": "category"}
# torch.compile compiles again when it first sees another number of positions.
WARM_UP = 4


def read(path, max_length):
    """Labels, ids [rows, 4], histories [rows, max_length, 2], and the size of one table for all. Its row 0 is padding."""
    frame = pd.read_csv(path, dtype={name: str for name in LISTS}, keep_default_na=False)
    lists = {name: [np.array(cell.split("|") if cell else [], "int64") for cell in frame[name]] for name in LISTS}
    sizes = {name: frame[name].max() + 1 for name in IDS}
    for name, table in LISTS.items():
        sizes[table] = max(sizes[table], np.concatenate(lists[name]).max() + 1)
    starts = dict(zip(IDS, np.cumsum([1, *sizes.values()])))
    ids = np.stack([frame[name] + starts[name] for name in IDS], 1)
    histories = np.zeros((len(frame), max_length, len(LISTS)), "int64")
    for column, (name, table) in enumerate(LISTS.items()):
        for row, values in enumerate(lists[name]):
            histories[row, : len(values), column] = values + starts[table]
    arrays = frame["click"].to_numpy("float32"), ids, histories
    return *(torch.tensor(array) for array in arrays), 1 + sum(sizes.values())


class Din(nn.Module):
    def __init__(self, m):
        super().__init__()
        self.width = len(LISTS) * m["embedding_dim"]
        first, *others = m["sequence_hidden"]
        self.candidate, self.pairs = nn.Linear(self.width, first), nn.Linear(2 * self.width, first, bias=False)
        self.score = nn.Sequential(mlp(first, others), nn.Linear(m["sequence_hidden"][-1], 1, bias=False))
        self.top = mlp(len(IDS) * m["embedding_dim"] + self.width, m["hidden"], logit=True)

    def scores(self, positions, candidate, shared):
        return self.score(self.pairs(torch.cat([positions, positions * candidate], -1)).add_(shared).relu_())[..., 0]

    def padded(self, rows, positions, present):
        """positions is [examples, max_length, width], and is 0 where `present` is false."""
        candidate = rows[:, : self.width]
        scores = self.scores(positions, candidate[:, None], self.candidate(candidate)[:, None])
        weights = scores.masked_fill(~present, -1e30).softmax(1)
        return self.top(torch.cat([rows, (weights[..., None] * positions).sum(1)], 1))[:, 0]

    def packed(self, rows, positions, owners):
        """positions is [positions, width], and `owners` has each one's example."""
        candidate = rows[:, : self.width]
        scores = self.scores(positions, *(x.index_select(0, owners) for x in (candidate, self.candidate(candidate))))
        largest = scores.new_zeros(len(rows)).scatter_reduce(0, owners, scores.detach(), "amax", include_self=False)
        weights = (scores - largest.index_select(0, owners)).exp()
        totals = weights.new_zeros(len(rows)).index_add(0, owners, weights).clamp(min=1)
        sums = positions.new_zeros(len(rows), self.width).index_add(0, owners, weights[:, None] * positions)
        return self.top(torch.cat([rows, sums / totals[:, None]], 1))[:, 0]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workload")
    parser.add_argument("train")
    parser.add_argument("--packed", action="store_true", help="compute nothing for the padding")
    parser.add_argument("--compile", action="store_true", help="run the dense part under torch.compile")
    args = parser.parse_args()
    keep_heap()
    with open(args.workload, "rb") as file:
        config = tomllib.load(file)
    m, batch = config["model"], config["train"]["batch_size"]
    torch.manual_seed(128)

    labels, ids, histories, table_rows = read(args.train, config["features"]["items"]["max_length"])
    model = Din(m)
    forward = model.packed if args.packed else model.padded
    forward = torch.compile(forward) if args.compile else forward
    table = Table(table_rows, m["embedding_dim"], config["optimizer"]["sparse"])
    optimizer = torch.optim.Adam(model.parameters(), lr=config["optimizer"]["dense"]["lr"], fused=True)

    times = []
    for picked in torch.randperm(len(labels))[: len(labels) // batch * batch].view(-1, batch):
        y, own, history = labels[picked], ids[picked], histories[picked]
        present = history[..., 0] > 0
        history, layout = (history[present], present.nonzero()[:, 0]) if args.packed else (history, present)
        keys = torch.cat([own.flatten(), history.flatten()])
        start = time.perf_counter()
        rows, positions = (table.gather(part).flatten(-2).requires_grad_() for part in (own, history))
        nn.functional.binary_cross_entropy_with_logits(forward(rows, positions, layout), y).backward()
        optimizer.step()
        optimizer.zero_grad()
        table.update(keys, torch.cat([rows.grad.flatten(), positions.grad.flatten()]))
        times.append(time.perf_counter() - start)

    timed = times[WARM_UP:] or times
    print(json.dumps({"torch": torch.__version__, "samples_per_second": round(batch * len(timed) / sum(timed))}))


if __name__ == "__main__":
    main()
