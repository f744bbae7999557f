#!/usr/bin/env python3
"""Writes test/fixtures/torch: small models trained for ten steps, for test/models/torch.test.js.

Needs torch. Layers, pooling, loss and gradients are PyTorch's, in float64. The updates are written out here,
because torch.optim has no FTRL, places Adam's epsilon differently, and moves rows that are not in the batch.
"""

import json
import random
from pathlib import Path

import torch
from torch.nn import functional as F

FOLDER = Path(__file__).resolve().parent.parent / "test" / "fixtures" / "torch"
NUMBERS, TABLE_ROWS, MEAN_WEIGHT = 2, 7, 2
BATCH_ROWS = [8, 5, 1, 50, 7, 2, 12, 6, 3, 9]
SCHEDULE = {"warmup_steps": 2, "decay_start_step": 4, "decay_steps": 4}
FEATURES = [
    {"name": "item", "table": "items", "pooling": "sum"},
    {"name": "tags", "table": "tags", "pooling": "mean", "separator": "|"},
    {"name": "basket", "table": "items", "pooling": "sum", "separator": "|"},
    {"name": "user", "table": "user", "pooling": "sum"},
]
DEFAULTS = {"weight_decay": 0, "momentum": 0.9, "nesterov": False, "beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "l1": 0, "l2": 0}

DLRM = {"type": "dlrm", "embedding_dim": 4, "bottom": [6, 4], "hidden": [9, 5]}
DCN = {"type": "dcnv2", "embedding_dim": 3, "bottom": [5, 3], "hidden": [7], "cross_layers": 2}
WIDE = {"type": "widedeep", "embedding_dim": 3, "hidden": [8, 5]}
EXPERTS = {"embedding_dim": 2, "expert_hidden": [5, 4], "hidden": [4]}
CASES = {
    "dlrm-sgd": {
        "model": DLRM,
        "optimizer": {
            "dense": {"name": "sgd", "lr": 0.3, "weight_decay": 0.05},
            "sparse": {"name": "sgd", "lr": 0.9, "weight_decay": 0.02},
        },
    },
    "dlrm-adagrad": {
        "model": DLRM,
        "optimizer": {
            "dense": {"name": "adagrad", "lr": 0.05},
            "sparse": {"name": "momentum", "lr": 0.4, "momentum": 0.8, "nesterov": True},
        },
    },
    "dcnv2-full-rank": {
        "model": DCN | {"cross_rank": 0},
        "optimizer": {
            "dense": {"name": "momentum", "lr": 0.1, "nesterov": True, "weight_decay": 0.01},
            "sparse": {"name": "adagrad", "lr": 0.1, "initial_accumulator": 0.001},
        },
    },
    "dcnv2-low-rank": {
        "model": DCN | {"cross_rank": 2},
        "labels": 2,
        "dims": {"tags": 5},
        "optimizer": {
            "dense": {"name": "adam", "lr": 0.02, "beta1": 0.8, "beta2": 0.95, "eps": 1e-3},
            "sparse": {"name": "adam", "lr": 0.05, "weight_decay": 0.01},
        },
    },
    "widedeep-one-optimizer": {
        "model": WIDE,
        "optimizer": {"dense": {"name": "lazy_adam", "lr": 0.01}, "sparse": {"name": "lazy_adam", "lr": 0.03}},
    },
    "widedeep-wide-ftrl": {
        "model": WIDE,
        "optimizer": {
            "dense": {"name": "momentum", "lr": 0.1},
            "sparse": {"name": "momentum", "lr": 0.3},
            "wide": {"name": "ftrl", "lr": 0.5, "l1": 0.05, "l2": 0.1},
        },
    },
    "widedeep-deep-ftrl": {
        "model": WIDE,
        "optimizer": {
            "dense": {"name": "ftrl", "lr": 2, "initial_accumulator": 0.001, "l1": 0.001, "l2": 0.001},
            "sparse": {"name": "ftrl", "lr": 3, "initial_accumulator": 0.001},
            "wide": {"name": "adagrad", "lr": 0.1},
        },
    },
    "widedeep-final-layers": {
        "model": WIDE | {"final_hidden": [6], "wide_features": ["item", "user"], "deep_features": ["tags", "user"]},
        "labels": 2,
    },
    "dcnv2-wide-clipped": {"model": DCN | {"cross_rank": 2, "wide": True}, "train": {"clip_norm": 0.2, "loss_scale": 1024}},
    "lr": {"model": {"type": "lr"}, "labels": 2},
    "deepfm": {"model": WIDE | {"type": "deepfm"}},
    "deepfm-final-layers": {"model": WIDE | {"type": "deepfm", "final_hidden": [6]}, "labels": 2},
    "dcn": {"model": {"type": "dcn", "embedding_dim": 3, "hidden": [7], "cross_layers": 2, "final_hidden": [5]}},
    "finalmlp": {
        "model": {"type": "finalmlp", "embedding_dim": 3, "hidden": [7, 6], "second_hidden": [8], "heads": 2},
        "labels": 2,
    },
    "mmoe": {"model": EXPERTS | {"type": "mmoe", "experts": 3}, "labels": 2},
    "mmoe-weighted-with-gaps": {"model": EXPERTS | {"type": "mmoe", "experts": 2}, "labels": 2, "weighted": True},
    "ple": {"model": EXPERTS | {"type": "ple", "experts": 2, "task_experts": 1, "levels": 2}, "labels": 2},
}
USUAL_OPTIMIZERS = {"dense": {"name": "momentum", "lr": 0.1}, "sparse": {"name": "sgd", "lr": 0.5}}


def make_batch(rows):
    """Few ids, so that they repeat within a batch and within a bag."""

    def bag(feature):
        return random.choices(range(TABLE_ROWS), k=random.randrange(4) if "separator" in feature else 1)

    return {
        "labels": [[random.randrange(2), random.randrange(2)] for _ in range(rows)],
        "dense": [[round(random.uniform(-2, 2), 2) for _ in range(NUMBERS)] for _ in range(rows)],
        "bags": [[bag(feature) for _ in range(rows)] for feature in FEATURES],
    }


def add_weights(batch):
    """Each row's weight, and whether it has its second label."""
    rows = range(len(batch["labels"]))
    return batch | {"weights": [random.choice([0.5, 1, 4]) for _ in rows], "labelled": [random.randrange(2) for _ in rows]}


def rate_factor(step):
    warmup, start, length = SCHEDULE.values()
    if step < warmup:
        return step / warmup
    if step < start:
        return 1
    return ((start + length - step) / length) ** 2 if step < start + length else 1 / length


def uniform(bound, *shape):
    return ((torch.rand(shape) * 2 - 1) * bound).round(decimals=2).requires_grad_()


class Model:
    """A layer's weights are made when it first runs, and are stored as [inputs, outputs]."""

    def __init__(self, settings, dims, labels):
        self.settings, self.labels, self.layers = settings, labels, {}
        self.wide = labels if settings["type"] in ("widedeep", "deepfm") or settings.get("wide") else 0
        self.tables = {table: uniform(0.6, TABLE_ROWS, dim + self.wide) for table, dim in dims.items()}

    def parameter(self, name, bound, *shape):
        if name not in self.layers:
            self.layers[name] = uniform(bound, *shape)
        return self.layers[name]

    def linear(self, name, x, width, bias=True):
        weight = self.parameter(f"{name}.weight", 1.5 / x.shape[1] ** 0.5, x.shape[1], width)
        return F.linear(x, weight.T, self.parameter(f"{name}.bias", 0.3, width) if bias else None)

    def bias(self, name, width):
        self.parameter(f"{name}.weight", 0, 0, width)
        return self.parameter(f"{name}.bias", 0.3, width)

    def mlp(self, name, x, key=None):
        for layer, width in enumerate(self.settings.get(key or name, [])):
            x = F.relu(self.linear(f"{name}.{layer}", x, width))
        return x

    def top(self, parts):
        return self.linear("logit", self.mlp("hidden", torch.cat(parts, 1)), self.labels)

    def pool(self, feature, bags):
        ids = torch.tensor(sum(bags, []), dtype=torch.long)
        offsets = torch.tensor([0] + [len(bag) for bag in bags[:-1]]).cumsum(0)
        return F.embedding_bag(ids, self.tables[feature["table"]], offsets, mode=feature["pooling"])

    def dlrm(self, dense, pooled):
        vectors = [self.mlp("bottom", dense), *pooled]
        pairs = [(a * b).sum(1, keepdim=True) for i, a in enumerate(vectors) for b in vectors[:i]]
        return self.top([vectors[0], *pairs])

    def dcnv2(self, dense, pooled):
        rank = self.settings["cross_rank"]
        x = x0 = torch.cat([self.mlp("bottom", dense), *pooled], 1)
        for layer in range(self.settings["cross_layers"]):
            low = self.linear(f"cross.{layer}.u", x, rank, bias=False) if rank else x
            x = x0 * self.linear(f"cross.{layer}.v", low, x0.shape[1]) + x
        return self.top([x])

    def final(self, parts):
        return self.linear("logit", self.mlp("final", torch.cat(parts, 1), "final_hidden"), self.labels)

    def widedeep(self, _dense, pooled):
        if "final_hidden" in self.settings:
            return self.final([self.wide_sum, self.mlp("hidden", torch.cat(pooled, 1))])
        return self.wide_sum + self.top(pooled)

    def lr(self, _dense, pooled):
        return sum(pooled) + self.bias("logit", self.labels)

    def deepfm(self, _dense, pooled):
        pairs = sum(a * b for i, a in enumerate(pooled) for b in pooled[:i])
        if "final_hidden" in self.settings:
            return self.final([self.wide_sum, pairs, self.mlp("hidden", torch.cat(pooled, 1))])
        return self.wide_sum + pairs.sum(1, keepdim=True) + self.top(pooled)

    def dcn(self, dense, pooled):
        x = x0 = torch.cat([dense, *pooled], 1)
        for layer in range(self.settings["cross_layers"]):
            x = x0 * self.linear(f"cross.{layer}.w", x, 1, bias=False) + self.bias(f"cross.{layer}.b", x.shape[1]) + x
        return self.final([x, self.mlp("hidden", x0)])

    def finalmlp(self, dense, pooled):
        x, heads = torch.cat([dense, *pooled], 1), self.settings["heads"]
        first, second = (
            self.mlp(f"stream.{at}", x * 2 * self.bias(f"stream.{at}.gate", x.shape[1]).sigmoid(), key)
            for at, key in enumerate(["hidden", "second_hidden"])
        )
        logits = self.linear("logit", torch.cat([first, second], 1), self.labels)
        for head, (a, b) in enumerate(zip(first.chunk(heads, 1), second.chunk(heads, 1))):
            weight = self.parameter(f"fusion.{head}.weight", 0.8, a.shape[1], b.shape[1], self.labels)
            logits = logits + F.bilinear(a, b, weight.permute(2, 0, 1))
        return logits

    def experts(self, name, count, x):
        return [self.mlp(f"{name}.{at}", x, "expert_hidden") for at in range(count)]

    def gate(self, name, x, experts):
        return torch.einsum("re,red->rd", self.linear(name, x, len(experts)).softmax(1), torch.stack(experts, 1))

    def towers(self, inputs):
        return torch.cat([self.linear(f"logit.{t}", self.mlp(f"tower.{t}", x, "hidden"), 1) for t, x in enumerate(inputs)], 1)

    def mmoe(self, dense, pooled):
        x = torch.cat([dense, *pooled], 1)
        experts = self.experts("expert", self.settings["experts"], x)
        return self.towers([self.gate(f"gate.{task}", x, experts) for task in range(self.labels)])

    def ple(self, dense, pooled):
        s, common = self.settings, torch.cat([dense, *pooled], 1)
        inputs = [common] * self.labels
        for level in range(s["levels"]):
            shared = self.experts(f"level.{level}.shared", s["experts"], common)
            own = [self.experts(f"level.{level}.task.{t}", s["task_experts"], x) for t, x in enumerate(inputs)]
            inputs = [self.gate(f"level.{level}.gate.{t}", x, own[t] + shared) for t, x in enumerate(inputs)]
            if level + 1 < s["levels"]:
                common = self.gate(f"level.{level}.gate.shared", common, sum(own, []) + shared)
        return self.towers(inputs)

    def __call__(self, batch):
        pooled = {feature["name"]: self.pool(feature, bags) for feature, bags in zip(FEATURES, batch["bags"])}
        parts = {name: rows.split([rows.shape[1] - self.wide, self.wide], 1) for name, rows in pooled.items()}
        self.wide_sum = sum(parts[name][1] for name in self.settings.get("wide_features", parts))
        deep = [parts[name][0] for name in self.settings.get("deep_features", parts)]
        logits = getattr(self, self.settings["type"])(torch.tensor(batch["dense"]), deep)
        return logits + self.wide_sum if self.settings.get("wide") else logits


def loss_of(logits, batch, weighted):
    labels = torch.tensor(batch["labels"]).double()[:, : logits.shape[1]]
    if not weighted:
        return F.binary_cross_entropy_with_logits(logits, labels)
    labelled = torch.tensor([[1, has] for has in batch["labelled"]])
    weights = torch.tensor(batch["weights"])[:, None] * labelled / MEAN_WEIGHT
    losses = F.binary_cross_entropy_with_logits(logits, labels, weights, reduction="none")
    return (losses.sum(0) / labelled.sum(0).clamp(min=1)).mean()


class Optimizer:
    """Updates some columns of one tensor."""

    def __init__(self, settings, tensor, columns=slice(None)):
        self.settings, self.tensor, self.columns = DEFAULTS | settings, tensor, columns
        start = settings.get("initial_accumulator", 0.1 if settings["name"] == "ftrl" else 0)
        self.first = torch.full_like(tensor.detach()[..., columns], start)
        self.second = torch.zeros_like(self.first)

    def step(self, step, rows=slice(None)):
        o, weights = self.settings, self.tensor.detach()[..., self.columns]
        lr, w, first, second = o["lr"] * rate_factor(step), weights[rows], self.first[rows], self.second[rows]
        g = self.tensor.grad[..., self.columns][rows] + o["weight_decay"] * w
        match o["name"]:
            case "sgd":
                w = w - lr * g
            case "momentum":
                first = o["momentum"] * first + g
                w = w - lr * (g + o["momentum"] * first if o["nesterov"] else first)
            case "adagrad":
                first = first + g**2
                w = w - lr * g / (first.sqrt() + o["eps"])
            case "adam" | "lazy_adam":
                first, second = first.lerp(g, 1 - o["beta1"]), second.lerp(g**2, 1 - o["beta2"])
                correction = (1 - o["beta2"] ** (step + 1)) ** 0.5 / (1 - o["beta1"] ** (step + 1))
                w = w - lr * correction * first / (second.sqrt() + o["eps"])
            case "ftrl" if lr > 0:  # It divides by the rate, so it sits out a step at 0.
                second = second + g - w * ((first + g**2).sqrt() - first.sqrt()) / lr
                first = first + g**2
                w = -F.softshrink(second, o["l1"]) / (first.sqrt() / lr + 2 * o["l2"])
        weights[rows], self.first[rows], self.second[rows] = w, first, second


def flat(tensor):
    return [round(value, 7) for value in tensor.flatten().tolist()]


def snapshot(model, batch):
    logits = flat(model(batch))
    layers, tables = ({name: flat(tensor) for name, tensor in part.items()} for part in (model.layers, model.tables))
    return {"logits": logits, "layers": layers, "tables": tables}


def train(case, batches):
    settings, roles, labels = case["model"], case.get("optimizer", USUAL_OPTIMIZERS), case.get("labels", 1)
    dims = {feature["table"]: settings.get("embedding_dim", labels) for feature in FEATURES} | case.get("dims", {})
    model = Model(settings, dims, labels)
    before = snapshot(model, batches[0])
    dense = [Optimizer(roles["dense"], tensor) for tensor in model.layers.values() if tensor.numel()]
    sparse = [
        (table, Optimizer(roles.get(role, roles["sparse"]), model.tables[table], columns))
        for table, dim in dims.items()
        for role, columns in [("sparse", slice(0, dim)), ("wide", slice(dim, None))]
    ]
    losses = []
    for step, batch in enumerate(batches):
        for tensor in [*model.layers.values(), *model.tables.values()]:
            tensor.grad = None
        loss = loss_of(model(batch), batch, case.get("weighted"))
        loss.backward()
        if "train" in case:
            torch.nn.utils.clip_grad_norm_([*model.layers.values(), *model.tables.values()], case["train"]["clip_norm"])
        losses += flat(loss)
        for optimizer in dense:
            optimizer.step(step)
        for table, optimizer in sparse:
            bags = [bag for feature, bags in zip(FEATURES, batch["bags"]) if feature["table"] == table for bag in bags]
            optimizer.step(step, sorted(set(sum(bags, []))))
    config = {"model": settings, "optimizer": roles, "schedule": SCHEDULE, "train": case.get("train", {})}
    after = snapshot(model, batches[0])
    shape = {"labels": labels, "dims": dims, "weighted": case.get("weighted", False)}
    return {"config": config, **shape, "before": before, "losses": losses, "after": after}


def write(name, value):
    (FOLDER / f"{name}.json").write_text(json.dumps(value, separators=(",", ":"), allow_nan=False) + "\n")


def main():
    torch.set_default_dtype(torch.float64)
    random.seed(1)
    batches = [add_weights(batch) for batch in [make_batch(rows) for rows in BATCH_ROWS]]
    FOLDER.mkdir(parents=True, exist_ok=True)
    write("data", {"torch": torch.__version__, "cases": list(CASES), "features": FEATURES, "batches": batches})
    for name, case in CASES.items():
        torch.manual_seed(1)
        write(name, train(case, batches))


if __name__ == "__main__":
    main()
