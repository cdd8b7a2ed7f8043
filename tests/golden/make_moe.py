"""Writes moe.safetensors: PyTorch's record of a small mixture of experts in training."""

import copy
from collections.abc import Callable, Iterable
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional

FEATURES, OUTCOMES, LABELS = 96, 12, 20
WIDTH, EXPERTS, TOP_K = 10, 3, 2
# Single samples take the path that never stores a weight's gradient, and batches the other.
BATCH_SIZES = [1, 4] * 10

OPTIMIZERS: dict[str, Callable[[Iterable[nn.Parameter]], torch.optim.Optimizer]] = {
    "adamw": lambda weights: torch.optim.AdamW(weights, lr=1e-2, weight_decay=0.1),
    "sgd": lambda weights: torch.optim.SGD(weights, lr=1e-2, momentum=0.9, weight_decay=0.1),
}


def make_expert() -> nn.Module:
    layers: list[nn.Module] = []
    for inputs in (FEATURES, WIDTH):
        layers += [nn.Linear(inputs, WIDTH), nn.LayerNorm(WIDTH), nn.GELU()]
    return nn.Sequential(*layers, nn.Linear(WIDTH, LABELS))


def predict(model: nn.ModuleDict, x: Tensor) -> Tensor:
    weights = torch.softmax(model["router"](x), dim=1)
    cutoff = weights.topk(TOP_K).values[:, -1:]
    kept = torch.where(weights >= cutoff, weights, 0)
    outputs = torch.stack([expert(x) for expert in model["experts"].children()])
    return torch.einsum("be,ebl->bl", kept, outputs)


def sample_loss(output: Tensor, target: Tensor) -> Tensor:
    logits, auxiliary = output.tensor_split([OUTCOMES], dim=1)
    outcome, wanted = target.tensor_split([OUTCOMES], dim=1)
    return (
        functional.cross_entropy(logits, outcome) + (auxiliary.sigmoid() - wanted).square().mean()
    )


def main() -> None:
    torch.manual_seed(0)
    experts = nn.ModuleList(make_expert() for _ in range(EXPERTS))
    start = nn.ModuleDict({"router": nn.Linear(FEATURES, EXPERTS), "experts": experts})
    rows = sum(BATCH_SIZES)
    inputs = torch.rand(rows, FEATURES)
    outcomes = torch.softmax(3 * torch.randn(rows, OUTCOMES), dim=1)
    targets = torch.cat([outcomes, torch.rand(rows, LABELS - OUTCOMES)], dim=1)

    record = {"inputs": inputs, "targets": targets, "batch_sizes": torch.tensor(BATCH_SIZES)}
    record |= start.state_dict(prefix="start/")
    for name, make_optimizer in OPTIMIZERS.items():
        model = copy.deepcopy(start)
        optimizer = make_optimizer(model.parameters())
        losses = []
        for x, y in zip(inputs.split(BATCH_SIZES), targets.split(BATCH_SIZES), strict=True):
            optimizer.zero_grad()
            loss = sample_loss(predict(model, x), y)
            loss.backward()
            optimizer.step()
            losses.append(loss.detach())
        record[f"losses/{name}"] = torch.stack(losses)
        record |= model.state_dict(prefix=f"{name}/")
    save_file(record, Path(__file__).with_name("moe.safetensors"), metadata={"format": "pt"})


if __name__ == "__main__":
    main()
