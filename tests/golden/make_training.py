"""Writes training.safetensors: what PyTorch's layers, losses and optimizers give.

The tests in tests/training have a case of the same name for each one here.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from safetensors.torch import save_file
from torch import Tensor, nn, optim
from torch.nn import functional
from torch.optim import lr_scheduler, swa_utils

Record = dict[str, Tensor]
Call = Callable[..., Any]

PADDING = torch.tensor([[False, False, False, True], [False, False, True, True]])
LATER = torch.ones(4, 4, dtype=torch.bool).triu(1)
INITIALISATIONS = 400
FORGETFUL: dict[str, Any] = {"lr": 0.1, "betas": (0.7, 0.5), "amsgrad": True}


def normal(*shape: int) -> Tensor:
    return torch.randn(shape)


def under(prefix: str, tensors: Record) -> Record:
    return {f"{prefix}/{name}": value.detach().clone() for name, value in tensors.items()}


def flattened(result: Tensor | tuple[Any, ...]) -> list[Tensor]:
    if isinstance(result, Tensor):
        return [result]
    return [tensor for part in result for tensor in flattened(part)]


def run(function: Call, inputs: list[Tensor], parameters: Record) -> Record:
    """The outputs, and the gradients of their sum under random weights."""
    named = {str(i): x.clone().requires_grad_(x.is_floating_point()) for i, x in enumerate(inputs)}
    outputs = dict(enumerate(flattened(function(*named.values()))))
    weights = {i: torch.randn_like(output) for i, output in outputs.items()}
    torch.stack([(outputs[i] * weights[i]).sum() for i in outputs]).sum().backward()
    leaves = {f"input{name}": x for name, x in named.items()} | parameters
    return (
        under("input", named)
        | under("output", {str(i): output for i, output in outputs.items()})
        | under("weight", {str(i): weight for i, weight in weights.items()})
        | under("gradient", {name: x.grad for name, x in leaves.items() if x.grad is not None})
    )


def moments(make: Callable[[], Record]) -> Record:
    """The mean, the mean magnitude and the root mean square of each tensor, over many makings."""
    made = [make() for _ in range(INITIALISATIONS)]
    pooled = {name: torch.stack([one[name] for one in made]).float() for name in made[0]}
    return {
        name: torch.stack([x.mean(), x.abs().mean(), x.square().mean().sqrt()])
        for name, x in pooled.items()
    }


def layer(
    make: Callable[[], nn.Module], *inputs: Tensor, call: Call | None = None, train: bool = True
) -> Record:
    module = make().train(train)
    with torch.no_grad():
        for name, value in module.state_dict().items():
            if value.is_floating_point():
                value.uniform_(0.5 if name.endswith("running_var") else -0.7, 0.7)
    record = under("state", module.state_dict())
    function = partial(call, module) if call else module
    record |= run(function, list(inputs), dict(module.named_parameters()))
    record |= under("buffer", dict(module.named_buffers()))
    return record | under("initial", moments(lambda: make().state_dict()))


def rotary_attention(module: nn.MultiheadAttention, x: Tensor) -> Tensor:
    """PyTorch has no such option, so this turns each pair as a complex number."""
    parts = functional.linear(x, module.in_proj_weight, module.in_proj_bias)
    query, key, value = parts.unflatten(-1, (3, module.num_heads, -1)).permute(2, 0, 3, 1, 4)
    pairs = module.head_dim // 2
    angles = torch.outer(torch.arange(x.shape[1]), 100.0 ** -(torch.arange(pairs) / pairs))

    def turned(head: Tensor) -> Tensor:
        z = torch.complex(*head.chunk(2, dim=-1)) * torch.exp(1j * angles)
        return torch.cat([z.real, z.imag], dim=-1)

    heads = functional.scaled_dot_product_attention(turned(query), turned(key), value)
    return module.out_proj(heads.transpose(1, 2).flatten(2))


def image_layers() -> dict[str, Record]:
    line, image = normal(2, 4, 9), normal(2, 4, 6, 5)
    wide = {"stride": 2, "padding": 1, "dilation": 2, "groups": 2}
    return {
        "Conv1d": layer(lambda: nn.Conv1d(4, 3, 3), line),
        "Conv1dOptions": layer(lambda: nn.Conv1d(4, 2, 2, bias=False, **wide), line),
        "Conv2d": layer(lambda: nn.Conv2d(4, 3, (3, 2), padding=(1, 0)), image),
        "Conv2dOptions": layer(lambda: nn.Conv2d(4, 6, 2, **wide), image),
        "ConvTranspose1d": layer(lambda: nn.ConvTranspose1d(4, 3, 3, stride=2), line),
        "ConvTranspose2d": layer(lambda: nn.ConvTranspose2d(4, 1, (3, 2)), image),
        "ConvTranspose2dOptions": layer(
            lambda: nn.ConvTranspose2d(4, 2, 2, output_padding=1, **wide), image
        ),
        "MaxPool1d": layer(lambda: nn.MaxPool1d(2), line),
        "MaxPool2d": layer(lambda: nn.MaxPool2d(3, stride=2, padding=1), image),
        "AvgPool1d": layer(lambda: nn.AvgPool1d(3, stride=2, padding=1), line),
        "AvgPool2d": layer(lambda: nn.AvgPool2d(2), image),
        "AdaptiveAvgPool2d": layer(lambda: nn.AdaptiveAvgPool2d((4, 2)), image),
        "Flatten": layer(nn.Flatten, image),
        "BatchNorm1d": layer(lambda: nn.BatchNorm1d(4, momentum=0.3), normal(5, 4)),
        "BatchNorm2d": layer(lambda: nn.BatchNorm2d(4), image),
        "BatchNormEval": layer(lambda: nn.BatchNorm2d(4, eps=0.1), image, train=False),
        "GroupNorm": layer(lambda: nn.GroupNorm(2, 4), image),
        "Network": layer(
            lambda: nn.Sequential(
                nn.Conv2d(4, 3, 3),
                nn.BatchNorm2d(3),
                nn.ReLU(),
                nn.MaxPool2d(2),
                nn.Flatten(),
                nn.Dropout(),
                nn.Linear(6, 2),
            ),
            image,
            train=False,
        ),
    }


def sequence_layers() -> dict[str, Record]:
    x, tokens = normal(2, 4, 8), torch.tensor([[0, 3, 1], [3, 3, 2]])
    attention = partial(nn.MultiheadAttention, 8, 2, batch_first=True)
    block = partial(nn.TransformerEncoderLayer, 8, 2, 6, batch_first=True)
    deep = {"num_layers": 2, "bidirectional": True, "batch_first": True}
    return {
        "Embedding": layer(lambda: nn.Embedding(5, 3), tokens),
        "EmbeddingPadded": layer(lambda: nn.Embedding(5, 3, padding_idx=3), tokens),
        "Linear": layer(lambda: nn.Linear(8, 3), x),
        "LayerNorm": layer(lambda: nn.LayerNorm(8, bias=False), x),
        "RMSNorm": layer(lambda: nn.RMSNorm(8), x / 1000),
        "SelfAttention": layer(attention, x, call=lambda m, x: m(x, x, x)[0]),
        "CrossAttention": layer(
            partial(attention, bias=False),
            normal(2, 3, 8),
            x,
            normal(2, 4, 8),
            call=lambda m, *inputs: m(*inputs, key_padding_mask=PADDING)[0],
        ),
        "MaskedAttention": layer(
            attention,
            normal(4, 8),
            normal(4, 4),
            call=lambda m, x, mask: m(x, x, x, attn_mask=mask.masked_fill(LATER, -torch.inf))[0],
        ),
        "RotaryAttention": layer(attention, x, call=rotary_attention),
        "Transformer": layer(
            block, x, call=lambda m, x: m(x, src_key_padding_mask=PADDING), train=False
        ),
        "GptBlock": layer(
            partial(block, dropout=0, activation="gelu", norm_first=True),
            x,
            call=lambda m, x: m(x, LATER),
        ),
        "LSTM": layer(lambda: nn.LSTM(8, 3, batch_first=True), x),
        "LSTMDeep": layer(
            lambda: nn.LSTM(8, 3, **deep),
            x,
            normal(4, 2, 3),
            normal(4, 2, 3),
            call=lambda m, x, *state: m(x, state),
        ),
        "GRU": layer(lambda: nn.GRU(8, 3, bias=False), normal(4, 8)),
        "GRUDeep": layer(lambda: nn.GRU(8, 3, **deep), x, normal(4, 2, 3)),
    }


def padded_and_plain_layers() -> dict[str, Record]:
    line, image, volume = normal(2, 4, 9), normal(2, 4, 6, 5), normal(2, 4, 5, 4, 3)
    uneven = {"stride": (2, 1, 2), "padding": (1, 0, 1), "dilation": (2, 1, 1), "groups": 2}
    return {
        "Conv3d": layer(lambda: nn.Conv3d(4, 3, 2), volume[0]),
        "Conv3dOptions": layer(lambda: nn.Conv3d(4, 6, (2, 3, 2), **uneven), volume),
        "Conv3dCircular": layer(
            lambda: nn.Conv3d(4, 2, 3, padding="same", padding_mode="circular"), volume
        ),
        "ConvSame": layer(lambda: nn.Conv2d(4, 2, (2, 3), padding="same", dilation=(3, 1)), image),
        "ConvReflect": layer(lambda: nn.Conv2d(4, 2, 3, 2, 2, padding_mode="reflect"), image),
        "ConvReplicate": layer(
            lambda: nn.Conv1d(4, 2, 4, padding="same", padding_mode="replicate"), line
        ),
        "PlainNorms": layer(
            lambda: nn.Sequential(
                nn.BatchNorm2d(4, affine=False),
                nn.GroupNorm(2, 4, affine=False),
                nn.LayerNorm(5, elementwise_affine=False),
                nn.RMSNorm(5, 0.5, elementwise_affine=False),
            ),
            image,
        ),
        "Upsampling": layer(
            lambda: nn.Sequential(
                nn.Identity(), nn.Upsample(scale_factor=2), nn.ReLU6(), nn.Dropout2d()
            ),
            5 * image,
            train=False,
        ),
    }


class GroupedAttention(nn.Module):  # type: ignore[misc]
    """Four heads of queries, over two of keys and values."""

    def __init__(self) -> None:
        super().__init__()
        self.in_proj_weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(16, 8)))
        self.out_proj = nn.Linear(8, 8, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        parts = functional.linear(x, self.in_proj_weight).split([8, 4, 4], -1)
        query, key, value = (part.unflatten(-1, (-1, 2)).transpose(1, 2) for part in parts)
        heads = functional.scaled_dot_product_attention(
            query, key, value, ~PADDING[:, None, None], enable_gqa=True
        )
        return self.out_proj(heads.transpose(1, 2).flatten(2))


class GraphConv(nn.Module):  # type: ignore[misc]
    """Kipf and Welling's formula, with a dense matrix of the edges."""

    def __init__(self, self_loops: bool) -> None:
        super().__init__()
        self.lin = nn.Linear(3, 2, bias=False)
        nn.init.xavier_uniform_(self.lin.weight)
        self.bias = nn.Parameter(torch.zeros(2))
        self.self_loops = self_loops

    def forward(self, x: Tensor, edges: Tensor, weights: Tensor | None = None) -> Tensor:
        weights = torch.ones(edges.shape[1]) if weights is None else weights
        matrix = torch.zeros(5, 5).index_put((edges[1], edges[0]), weights, accumulate=True)
        if self.self_loops:
            matrix = matrix + (matrix.diagonal() == 0).float().diag()
        degrees = matrix.sum(1)
        scales = torch.where(degrees > 0, degrees.clamp(min=1e-9).rsqrt(), 0)
        return scales[:, None] * matrix * scales @ self.lin(x) + self.bias


def gathering_layers() -> dict[str, Record]:
    x, nodes = normal(2, 4, 8), normal(5, 3)
    indices, offsets = torch.tensor([4, 0, 3, 3, 1, 2]), torch.tensor([0, 2, 2, 3, 6])
    edges = torch.tensor([[0, 1, 1, 2, 3, 0], [1, 0, 2, 2, 1, 1]])
    decoder = partial(nn.TransformerDecoderLayer, 8, 2, 6, dropout=0, batch_first=True)
    return {
        "BagOfRows": layer(lambda: nn.EmbeddingBag(5, 3, padding_idx=3), indices.view(3, 2)),
        "BagMax": layer(lambda: nn.EmbeddingBag(5, 3, mode="max"), indices, offsets),
        "BagWeighted": layer(
            lambda: nn.EmbeddingBag(5, 3, mode="sum"), indices, offsets, normal(6)
        ),
        "Decoder": layer(
            decoder,
            normal(2, 3, 8),
            x,
            call=lambda m, x, memory: m(x, memory, LATER[:3, :3], memory_key_padding_mask=PADDING),
        ),
        "DecoderNormFirst": layer(partial(decoder, norm_first=True), x, normal(2, 3, 8)),
        "GroupedAttention": layer(GroupedAttention, x),
        "GraphConv": layer(lambda: GraphConv(self_loops=True), nodes, edges),
        "GraphConvWeighted": layer(
            lambda: GraphConv(self_loops=False), nodes, edges, torch.rand(6) + 0.5
        ),
    }


def losses() -> dict[str, Record]:
    x, y = 2 * normal(5, 3), normal(5, 3)
    labels, soft = torch.tensor([2, 0, 1, 1, 2]), y.softmax(1)
    weight = torch.tensor([0.5, 1, 3])
    entropy, binary = functional.cross_entropy, functional.binary_cross_entropy_with_logits
    smoothed = {"weight": weight, "label_smoothing": 0.2}
    cases: dict[str, tuple[Call, Tensor, Tensor]] = {
        "Labels": (entropy, x, labels),
        "LabelsWithOptions": (partial(entropy, ignore_index=1, **smoothed), x, labels),
        "LabelsOfSequences": (entropy, normal(2, 3, 2), torch.tensor([[0, -100], [2, 1]])),
        "Probabilities": (entropy, x, soft),
        "ProbabilitiesWithOptions": (partial(entropy, **smoothed), x, soft),
        "Binary": (binary, 20 * x, soft),
        "BinaryWithOptions": (partial(binary, weight=weight, pos_weight=weight + 1), x, soft),
        "Mse": (functional.mse_loss, x, y),
        "L1": (functional.l1_loss, x, y),
        "Huber": (partial(functional.huber_loss, delta=1.5), x, y),
        "Kl": (functional.kl_div, x.log_softmax(1), soft),
        "KlOfLogs": (partial(functional.kl_div, log_target=True), x.log_softmax(1), soft.log()),
        "Nll": (functional.nll_loss, x, labels),
        "NllWithOptions": (partial(functional.nll_loss, weight=weight, ignore_index=1), x, labels),
    }
    return {
        f"{name}/{reduction}": run(partial(loss, reduction=reduction), [output, target], {})
        for name, (loss, output, target) in cases.items()
        for reduction in ("mean", "sum", "none")
    }


def descend(make: Callable[[list[Tensor]], optim.Optimizer], steps: int = 10) -> Record:
    """The path of two weights down Rosenbrock's valley."""
    x = torch.tensor([-1.2, 0.5, 0.1], dtype=torch.float64, requires_grad=True)
    y = torch.tensor([1.0, -0.3, 0.8], dtype=torch.float64, requires_grad=True)
    optimizer = make([x, y])

    def evaluate() -> Tensor:
        optimizer.zero_grad()
        loss = ((1 - x).square() + 2 * (y - x.square()).square()).sum()
        loss.backward()
        return loss

    path = []
    for _ in range(steps):
        optimizer.step(evaluate)
        path.append(torch.cat([x, y]).detach())
    return {"path": torch.stack(path)}


def look_up(make: Callable[[list[Tensor]], optim.Optimizer]) -> Record:
    """A table of 64 rows after three steps, each of which looks up a few."""
    table = torch.arange(128, dtype=torch.float64).reshape(64, 2).div(100).requires_grad_()
    optimizer = make([table])
    for rows in ([3, 60, 3], [0, 3, 9], [60, 9, 9]):
        optimizer.zero_grad()
        functional.embedding(torch.tensor(rows), table, sparse=True).sin().sum().backward()
        optimizer.step()
    return {"table": table.detach()}


class Lion(optim.Optimizer):  # type: ignore[misc]
    """PyTorch has none. This is algorithm 2 of Chen and others (2023)."""

    def __init__(self, weights: list[Tensor]) -> None:
        super().__init__(weights, {})
        self.momenta = {weight: torch.zeros_like(weight) for weight in weights}

    def step(self, closure: Callable[[], Tensor]) -> None:
        closure()
        for weight, momentum in self.momenta.items():
            weight.data -= 0.05 * ((0.8 * momentum + 0.2 * weight.grad).sign() + 0.3 * weight.data)
            momentum.copy_(0.9 * momentum + 0.1 * weight.grad)


def descend_matrices(make: Callable[[list[Tensor]], optim.Optimizer]) -> Record:
    tall, wide = normal(5, 3).requires_grad_(), normal(3, 4).requires_grad_()
    record = {"tall": tall.detach().clone(), "wide": wide.detach().clone()}
    optimizer = make([tall, wide])
    # Muon would round to bf16 as it orthogonalises, and Reel's does not.
    with mock.patch.object(Tensor, "bfloat16", Tensor.clone):
        for _ in range(4):
            optimizer.zero_grad()
            (tall @ wide).sin().sum().backward()
            optimizer.step()
    return record | {"tall_after": tall, "wide_after": wide}


def matrix_optimizers() -> dict[str, Record]:
    others = {"momentum": 0.5, "nesterov": False, "ns_steps": 3, "adjust_lr_fn": "match_rms_adamw"}
    return {
        "Muon": descend_matrices(partial(optim.Muon, lr=0.05)),
        "MuonOptions": descend_matrices(partial(optim.Muon, lr=0.05, weight_decay=0, **others)),
    }


def moving_average() -> Record:
    weights, model = normal(5, 3), nn.LayerNorm(3)
    average = swa_utils.AveragedModel(model, multi_avg_fn=swa_utils.get_ema_multi_avg_fn(0.8))
    for row in weights:
        model.weight.data.copy_(row)
        average.update_parameters(model)
    return {"weights": weights, "result": average.module.weight}


def plateau() -> Record:
    losses = [5, 4, 3.9, 3.8, 3.7, 2, 2, torch.nan, 2, 2, 2, 2, 2, 2, 2, 2]
    optimizer = optim.SGD([torch.zeros(1)], lr=1)
    scheduler = lr_scheduler.ReduceLROnPlateau(
        optimizer, factor=0.5, patience=1, threshold=0.1, cooldown=1, min_lr=0.1
    )
    seen = []
    for loss in losses:
        scheduler.step(loss)
        seen.append(optimizer.param_groups[0]["lr"])
    return {"losses": torch.tensor(losses), "rates": torch.tensor(seen, dtype=torch.float64)}


def optimizers() -> dict[str, Record]:
    return {
        "SGD": descend(partial(optim.SGD)),
        "Momentum": descend(partial(optim.SGD, lr=0.02, momentum=0.8, weight_decay=0.1)),
        "Nesterov": descend(partial(optim.SGD, lr=0.02, momentum=0.8, nesterov=True)),
        "Adam": descend(partial(optim.Adam)),
        "AdamDecayed": descend(partial(optim.Adam, lr=0.1, betas=(0.7, 0.9), weight_decay=0.3)),
        "AdamW": descend(partial(optim.AdamW, lr=0.1)),
        "AmsGrad": descend(partial(optim.Adam, weight_decay=0.3, **FORGETFUL)),
        "AmsGradW": descend(partial(optim.AdamW, **FORGETFUL)),
        "Lion": descend(Lion),
        "RMSprop": descend(partial(optim.RMSprop)),
        "RMSpropCentered": descend(
            partial(optim.RMSprop, alpha=0.9, weight_decay=0.1, momentum=0.5, centered=True)
        ),
        "Adagrad": descend(partial(optim.Adagrad)),
        "AdagradDecayed": descend(
            partial(optim.Adagrad, lr=0.1, weight_decay=0.2, initial_accumulator_value=0.5)
        ),
        "LazyAdam": look_up(partial(optim.SparseAdam, lr=0.1)),
        "Groups": descend(
            lambda w: optim.AdamW(
                [{"params": w[:1], "lr": 0.1}, {"params": w[1:], "lr": 0.02, "weight_decay": 0}]
            )
        ),
        "LBFGS": descend(partial(optim.LBFGS, lr=0.5, max_iter=3, history_size=4), steps=4),
        "LBFGSWolfe": descend(
            partial(optim.LBFGS, max_iter=4, max_eval=40, line_search_fn="strong_wolfe"), steps=3
        ),
    }


def rates(make: Callable[[optim.Optimizer], lr_scheduler.LRScheduler]) -> Tensor:
    optimizer = optim.SGD([torch.zeros(1)], lr=1)
    scheduler = make(optimizer)
    seen = []
    for _ in range(10):
        seen.append(optimizer.param_groups[0]["lr"])
        optimizer.step()
        scheduler.step()
    return torch.tensor(seen, dtype=torch.float64)


def schedules() -> Record:
    def warm_cosine(optimizer: optim.Optimizer) -> lr_scheduler.LRScheduler:
        rise = lr_scheduler.LinearLR(optimizer, start_factor=1 / 4, total_iters=3)
        fall = lr_scheduler.CosineAnnealingLR(optimizer, 5)
        return lr_scheduler.SequentialLR(optimizer, [rise, fall], milestones=[4])

    return {
        "cosine": rates(partial(lr_scheduler.CosineAnnealingLR, T_max=9, eta_min=0.2)),
        "one_cycle": rates(
            partial(
                lr_scheduler.OneCycleLR,
                max_lr=1,
                total_steps=10,
                pct_start=0.45,
                cycle_momentum=False,
            )
        ),
        "step": rates(partial(lr_scheduler.StepLR, step_size=3, gamma=0.5)),
        "warmup": rates(warm_cosine),
    }


def initialisers() -> Record:
    cases: dict[str, Call] = {
        "xavier_uniform": nn.init.xavier_uniform_,
        "xavier_normal": partial(nn.init.xavier_normal_, gain=2),
        "kaiming_uniform": nn.init.kaiming_uniform_,
        "kaiming_normal": partial(nn.init.kaiming_normal_, a=0.5, mode="fan_out"),
    }
    return moments(lambda: {name: fill(torch.empty(12, 3, 2)) for name, fill in cases.items()})


def main() -> None:
    torch.manual_seed(0)
    record = under("schedule", schedules()) | under("initialiser", initialisers())
    groups = {"layer": image_layers() | sequence_layers(), "loss": losses(), "optim": optimizers()}
    groups["layer"] |= padded_and_plain_layers() | gathering_layers()
    groups["matrices"] = matrix_optimizers()
    record |= under("average", moving_average()) | under("plateau", plateau())
    for group, cases in groups.items():
        for name, tensors in cases.items():
            record |= under(f"{group}/{name}", tensors)
    contiguous = {name: value.contiguous() for name, value in record.items()}
    save_file(contiguous, Path(__file__).with_name("training.safetensors"), {"format": "pt"})


if __name__ == "__main__":
    main()
