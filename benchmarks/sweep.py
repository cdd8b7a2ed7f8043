"""Times Reel and PyTorch in turn over many sizes, to find where Reel falls behind.

Usage: sweep.py STEP [CASE...], where STEP is the built //benchmarks:step. A case is what to give
it, such as "moe-64 --width 129". It exits with 1 if PyTorch is faster anywhere.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.autograd.function import FunctionCtx
from torch.nn import functional

PASSES = 3
ROUND_SECONDS = 0.03
OPENMP_SPIN_SECONDS = 0.2  # For which PyTorch's idle threads would take a core from Reel.
BATCHES = (1, 2, 3, 5, 8, 17, 33, 64, 129, 257, 512)
CASES = [
    *(f"{model}-{batch}" for model in ("mlp", "moe", "wide") for batch in BATCHES),
    *(f"moe-{batch} --width {width}" for batch in (1, 64) for width in (33, 65, 129, 257)),
    *(f"wide-{batch} --width {width}" for batch in (8, 256) for width in (255, 513, 1025)),
]


def by_onednn(a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
    """`a` times the transpose of `b`."""
    return torch.ops.mkldnn._linear_pointwise(a, b, bias, "none", [], "")


class OneDnnProducts(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: FunctionCtx, *operands: Tensor) -> Tensor:
        context.save_for_backward(*operands[:2])
        return by_onednn(*operands)

    @staticmethod
    def backward(context: FunctionCtx, incoming: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = context.saved_tensors
        of_x = by_onednn(incoming, weight.T) if x.requires_grad else None
        return of_x, by_onednn(incoming.T, x.T), incoming.sum(0)


class Linear(nn.Linear):  # type: ignore[misc]
    """Goes through MKL, or through oneDNN, whose large products are faster on AMD processors."""

    uses_onednn = False

    def forward(self, x: Tensor) -> Tensor:
        product = OneDnnProducts.apply if self.uses_onednn else functional.linear
        return product(x, self.weight, self.bias)


class Mixture(nn.Module):  # type: ignore[misc]
    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        self.router = Linear(96, 4)
        self.experts = nn.ModuleList(nn.Sequential() for _ in range(4))
        for expert in self.experts:
            for inputs in [96] + [width] * (depth - 1):
                expert.extend([Linear(inputs, width), nn.LayerNorm(width), nn.GELU()])
            expert.append(Linear(width, 20))

    def forward(self, x: Tensor) -> Tensor:
        weights = self.router(x).softmax(1)
        weights = weights.where(weights >= weights.topk(2).values[:, 1:], 0)
        return (torch.stack([expert(x) for expert in self.experts], 2) @ weights[..., None])[..., 0]


def sample_loss(output: Tensor, target: Tensor) -> Tensor:
    auxiliary = functional.mse_loss(output[:, 12:].sigmoid(), target[:, 12:])
    return functional.cross_entropy(output[:, :12], target[:, :12]) + auxiliary


def torch_step(case: str) -> Callable[[], float]:
    parser = argparse.ArgumentParser()
    parser.add_argument("workload")
    parser.add_argument("--width", type=int)
    parser.add_argument("--depth", type=int, default=3)
    given = parser.parse_args(case.split())
    kind, batch = given.workload.split("-")
    rows, width = int(batch), given.width or (1024 if kind == "wide" else 128)
    if kind == "wide":
        hidden = [Linear(784, width), nn.ReLU(), Linear(width, width), nn.ReLU()]
        model, loss_of = nn.Sequential(*hidden, Linear(width, 10)), functional.cross_entropy
        x, y = torch.rand(16, rows, 784), torch.randint(10, (16, rows))
    else:
        perceptron = nn.Sequential(Linear(96, width), nn.ReLU(), Linear(width, 20))
        model, loss_of = Mixture(width, given.depth) if kind == "moe" else perceptron, sample_loss
        x, y = torch.rand(16, rows, 96), torch.rand(16, rows, 20)
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)

    def step() -> float:
        i = time.perf_counter_ns() // 1000 % len(x)
        optimizer.zero_grad()
        loss = loss_of(model(x[i]), y[i])
        loss.backward()
        optimizer.step()
        return float(loss.item())

    return step


def microseconds(step: Callable[[], float]) -> float:
    """The median of five rounds, after one to warm up."""
    rounds = []
    for _ in range(6):
        start, calls = time.perf_counter(), 0
        while calls < 2 or time.perf_counter() - start < ROUND_SECONDS:
            step()
            calls += 1
        rounds.append((time.perf_counter() - start) / calls * 1e6)
    return statistics.median(rounds[1:])


def best_times(program: str, case: str, cores: list[int]) -> tuple[float, float]:
    """Reel's and PyTorch's."""
    pinned = ["taskset", "-c", ",".join(map(str, cores))]
    command = [*pinned, program, "--round", str(ROUND_SECONDS), *case.split()]
    step = torch_step(case)
    torch.set_num_threads(len(cores))
    ours, theirs = [], []
    for _ in range(PASSES):
        time.sleep(OPENMP_SPIN_SECONDS)
        ours.append(json.loads(subprocess.check_output(command))["step_us"])
        for uses_onednn in (False, True):
            Linear.uses_onednn = uses_onednn
            theirs.append(microseconds(step))
    return min(ours), min(theirs)


def main(program: str, *cases: str) -> bool:
    torch.set_flush_denormal(True)
    cores = sorted(os.sched_getaffinity(0))
    leads = []
    for case in cases or CASES:
        line = f"{case:26}"
        for threads in (1, len(cores)):
            ours, theirs = best_times(program, case, cores[:threads])
            leads.append(theirs / ours)
            line += f"  {threads}: Reel {ours:9.1f} us, PyTorch {theirs:9.1f}, {leads[-1]:5.2f}x"
        print(line, flush=True)
    return min(leads) < 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
