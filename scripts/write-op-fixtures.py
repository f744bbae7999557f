#!/usr/bin/env python3
"""Writes test/fixtures/torch-ops.json: PyTorch's result and gradients for each case of test/graph/op-cases.js.

Needs torch. Everything is computed in float64, from inputs that float32 holds exactly.
"""

import json
from pathlib import Path

import torch
from torch.nn import functional as F

FILE = Path(__file__).resolve().parent.parent / "test" / "fixtures" / "torch-ops.json"
ROWS, WIDTH = 3, 6


def draw(*shape, low=-2, high=2):
    return torch.randint(16 * low, 16 * high + 1, shape).double() / 16


torch.manual_seed(1)
x, y = (draw(ROWS, WIDTH).requires_grad_() for _ in range(2))
amounts = draw(ROWS, WIDTH, low=-1, high=3).clamp(min=0)
weights = draw(ROWS, WIDTH, low=0)
classes = torch.tensor([[0.0], [5.0], [2.0]], dtype=torch.float64)
INPUTS = {"x": x, "y": y, "amounts": amounts, "weights": weights, "classes": classes}
PARAMETERS = {"w": draw(3, 2), "layer.weight": draw(3, 4), "layer.bias": draw(4)}
w, layer_weight, layer_bias = (value.requires_grad_() for value in PARAMETERS.values())
x23, y23, y32 = x.view(ROWS, 2, 3), y.view(ROWS, 2, 3), y.view(ROWS, 3, 2)
later, earlier = torch.tril_indices(3, 3, -1)


def tweedie(power):
    mean = x.exp()
    return weights * (mean ** (2 - power) / (2 - power) - amounts * mean ** (1 - power) / (1 - power))


CASES = {
    "relu": x.relu(),
    "exp": x.exp(),
    "sigmoid": x.sigmoid(),
    "softmax": x.softmax(1),
    "subtract": x - y,
    "affine": x * -1.5 + 0.25,
    "multiplyAdd, with constants": x * y + torch.arange(WIDTH),
    "logSumExp": x.logsumexp(1, keepdim=True),
    "logSumExp, far from 0": torch.cat([(x + shift).logsumexp(1, keepdim=True) for shift in (200, -200)], 1),
    "sum, slice and concat": torch.cat([x.sum(1, keepdim=True), x[:, 1:4], y32.sum(1)], 1),
    "weighted sum": (x[:, :3, None] * y32).sum(1),
    "pairwise dot": (y32 @ y32.mT)[:, later, earlier],
    "a parameter shared by two matmuls": torch.cat([x[:, :3] @ w, y[:, :2] @ w.T], 1),
    "a parameter and its transpose on several vectors": (x23 @ w) @ w.T,
    "a parameter as a tensor": x * w.flatten(),
    "matmul of two examples' tensors": torch.cat([(x23 @ y32).flatten(1), (x23 @ y23.mT).flatten(1)], 1),
    "matmul of a vector and an example's matrix": (x[:, None, :3] @ y32).flatten(1),
    "linear on several vectors": (x23 @ layer_weight + layer_bias).relu(),
    "binaryCrossEntropy": F.binary_cross_entropy_with_logits(x * 40, amounts / 4, weights, reduction="none"),
    "softmaxCrossEntropy": weights[:, :1] * F.cross_entropy(x * 40, classes[:, 0].long(), reduction="none")[:, None],
    "squaredError": weights * F.mse_loss(x, amounts, reduction="none") / 2,
    "huber": weights * F.huber_loss(x, amounts, delta=0.7, reduction="none"),
    "poisson": weights * F.poisson_nll_loss(x, amounts, log_input=True, reduction="none"),
    "tweedie": tweedie(1.3),
}


def numbers(tensor):
    return [float(f"{value:.9g}") for value in tensor.flatten().tolist()]


def record(result):
    # Each column has a factor of its own in the loss, so that gradients sent to the wrong column show.
    flat = result.flatten(1)
    loss = (flat * (1 + torch.arange(flat.shape[1]) / 4)).sum()
    trained = {"x": x, "y": y, **PARAMETERS}
    gradients = torch.autograd.grad(loss, list(trained.values()), allow_unused=True, retain_graph=True)
    used = {name: numbers(gradient) for name, gradient in zip(trained, gradients) if gradient is not None}
    return {"result": numbers(result), "gradients": used}


fixture = {
    "rows": ROWS,
    "inputs": {name: numbers(value) for name, value in INPUTS.items()},
    "parameters": {name: numbers(value) for name, value in PARAMETERS.items()},
    "cases": {name: record(result) for name, result in CASES.items()},
}
FILE.write_text(json.dumps(fixture, separators=(",", ":")) + "\n")
