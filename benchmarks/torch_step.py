#!/usr/bin/env python3
"""Times the workloads of `step` in PyTorch, and prints a line of JSON for each figure.

Usage: torch_step.py DEVICE ROUND_SECONDS WORKLOAD...
Each runs in f32 and under bf16 autocast, eagerly and, on CUDA, as a replayed CUDA graph.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

Batch = tuple[Tensor, Tensor]
Loss = Callable[[Tensor, Tensor], Tensor]
BATCHES = 16


class Formula(nn.Module):  # type: ignore[misc]
    """A module whose forward pass is a function of its input and its parts."""

    def __init__(self, function: Callable[..., Tensor], *parts: nn.Module) -> None:
        super().__init__()
        self.function = function
        self.parts = nn.ModuleList(parts)

    def forward(self, x: Tensor) -> Tensor:
        return self.function(x, *self.parts)


def perceptron(*widths: int) -> nn.Sequential:
    layers = [
        layer
        for inputs, outputs in zip(widths, widths[1:], strict=False)
        for layer in (nn.Linear(inputs, outputs), nn.ReLU())
    ]
    return nn.Sequential(*layers[:-1])


def mixture() -> nn.Module:
    def expert() -> nn.Module:
        hidden = [
            nn.Sequential(nn.Linear(inputs, 128), nn.LayerNorm(128), nn.GELU())
            for inputs in (96, 128, 128)
        ]
        return nn.Sequential(*hidden, nn.Linear(128, 20))

    def mix(x: Tensor, router: nn.Module, *experts: nn.Module) -> Tensor:
        shares = router(x).softmax(1)
        shares = shares * (shares >= shares.topk(2).values[:, 1:])
        return (torch.stack([each(x) for each in experts], 2) * shares[:, None]).sum(2)

    return Formula(mix, nn.Linear(96, 4), *(expert() for _ in range(4)))


def small_cnn() -> nn.Module:
    stages = [
        nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2))
        for inputs, outputs in ((1, 32), (32, 64))
    ]
    return nn.Sequential(*stages, nn.Flatten(), perceptron(3136, 128, 10))


def normed(inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1) -> nn.Module:
    filters = nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False)
    return nn.Sequential(filters, nn.BatchNorm2d(outputs))


def residual(body: nn.Module, shortcut: nn.Module) -> nn.Module:
    return Formula(lambda x, main, side: main(x) + side(x), body, shortcut)


def basic_block(inputs: int, outputs: int, stride: int) -> nn.Module:
    body = nn.Sequential(normed(inputs, outputs, 3, stride), nn.ReLU(), normed(outputs, outputs, 3))
    side = nn.Identity() if stride == 1 else normed(inputs, outputs, 1, stride)
    return nn.Sequential(residual(body, side), nn.ReLU())


def inverted_block(inputs: int, outputs: int, stride: int) -> nn.Module:
    wide = 4 * inputs
    widen = nn.Sequential(normed(inputs, wide, 1), nn.ReLU())
    body = nn.Sequential(
        widen, normed(wide, wide, 3, stride, wide), nn.ReLU(), normed(wide, outputs, 1)
    )
    return residual(body, nn.Identity()) if stride == 1 else body


def image_net(block: Callable[[int, int, int], nn.Module]) -> nn.Module:
    stages = ((16, 16, 1), (16, 32, 2), (32, 32, 1), (32, 64, 2), (64, 64, 1))
    head = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10))
    return nn.Sequential(normed(3, 16, 3), nn.ReLU(), *(block(*each) for each in stages), head)


def encoder_layer(dropout: float, norm_first: bool) -> nn.Module:
    return nn.TransformerEncoderLayer(
        128, 4, 512, dropout, "gelu", batch_first=True, norm_first=norm_first
    )


def gpt() -> nn.Module:
    mask = nn.Transformer.generate_square_subsequent_mask(64)

    def run(x: Tensor, words: nn.Module, places: nn.Module, *rest: nn.Module) -> Tensor:
        h = words(x) + places.weight
        for layer in rest[:-1]:
            h = layer(h, mask, is_causal=True)
        return rest[-1](h)

    layers = [encoder_layer(0, norm_first=True) for _ in range(4)]
    head = nn.Sequential(nn.LayerNorm(128), nn.Linear(128, 96))
    return Formula(run, nn.Embedding(96, 128), nn.Embedding(64, 128), *layers, head)


def bert() -> nn.Module:
    def run(x: Tensor, words: nn.Module, places: nn.Module, *rest: nn.Module) -> Tensor:
        h = words(x) + places.weight
        for layer in rest[:-1]:
            h = layer(h, src_key_padding_mask=x == 0)
        return rest[-1](h[:, 0])

    layers = [encoder_layer(0.1, norm_first=False) for _ in range(2)]
    return Formula(
        run, nn.Embedding(5000, 128), nn.Embedding(100, 128), *layers, nn.Linear(128, 10)
    )


def llama() -> nn.Module:
    angles = torch.outer(torch.arange(256.0), 1e4 ** (torch.arange(16.0) / -16))
    cos, sin = angles.cos().repeat(1, 2), torch.cat([-angles.sin(), angles.sin()], 1)

    def attend(x: Tensor, query: nn.Module, key: nn.Module, value: nn.Module) -> Tensor:
        q, k, v = (each(x).unflatten(2, (-1, 32)).transpose(1, 2) for each in (query, key, value))
        q, k = ((each * cos + each.roll(16, 3) * sin).to(v.dtype) for each in (q, k))
        seen = functional.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
        return seen.transpose(1, 2).flatten(2)

    def plain(inputs: int, outputs: int) -> nn.Module:
        return nn.Linear(inputs, outputs, bias=False)

    def half_block(mixer: nn.Module, width: int) -> nn.Module:
        return residual(nn.Sequential(nn.RMSNorm(256), mixer, plain(width, 256)), nn.Identity())

    def block() -> nn.Module:
        attention = Formula(attend, plain(256, 256), plain(256, 64), plain(256, 64))
        gated = Formula(
            lambda x, gate, up: functional.silu(gate(x)) * up(x), plain(256, 768), plain(256, 768)
        )
        return nn.Sequential(half_block(attention, 256), half_block(gated, 768))

    table = nn.Embedding(4096, 256)
    nn.init.normal_(table.weight, std=0.02)
    body = nn.Sequential(table, block(), block(), nn.RMSNorm(256))
    return Formula(lambda x, layers: functional.linear(layers(x), table.weight), body)


def tagger() -> nn.Module:
    recurrent = Formula(lambda x, lstm: lstm(x)[0], nn.LSTM(128, 128, 2, batch_first=True))
    return nn.Sequential(nn.Embedding(5000, 128), recurrent, nn.Linear(128, 20))


def recommender() -> nn.Module:

    tables = (nn.Embedding(1_000_000, 32) for _ in range(2))
    pair = Formula(lambda x, users, items: torch.cat([users(x[:, 0]), items(x[:, 1])], 1), *tables)
    return nn.Sequential(pair, perceptron(64, 128, 1))


def ode() -> nn.Module:
    def solve(x: Tensor, field: nn.Module) -> Tensor:
        for _ in range(100):
            a = field(x)
            b = field(x + 0.005 * a)
            c = field(x + 0.005 * b)
            x = x + 0.01 / 6 * (a + 2 * b + 2 * c + field(x + 0.01 * c))
        return x

    return Formula(solve, nn.Sequential(nn.Linear(4, 32), nn.Tanh(), nn.Linear(32, 4)))


def sample_loss(output: Tensor, target: Tensor) -> Tensor:
    errors = functional.mse_loss(output[:, 12:].sigmoid(), target[:, 12:])
    return errors + functional.cross_entropy(output[:, :12], target[:, :12])


def class_loss(logits: Tensor, labels: Tensor) -> Tensor:
    return functional.cross_entropy(logits.flatten(0, -2), labels.flatten())


def reals(*shape: int) -> Callable[[int], Tensor]:
    return lambda rows: torch.rand(rows, *shape)


def below(count: int, *shape: int) -> Callable[[int], Tensor]:
    return lambda rows: torch.randint(count, (rows, *shape))


def sentences(rows: int) -> Tensor:
    return (1 + below(4999, 100)(rows)) * (torch.arange(100) < 50 + below(51, 1)(rows))


# For each model: how to make it, its loss, its inputs and its targets.
Maker = Callable[[int], Tensor]
WORKLOADS: dict[str, tuple[Callable[[], nn.Module], Loss, Maker, Maker]] = {
    "mlp": (lambda: perceptron(96, 128, 20), sample_loss, reals(96), reals(20)),
    "moe": (mixture, sample_loss, reals(96), reals(20)),
    "wide": (lambda: perceptron(784, 1024, 1024, 10), class_loss, reals(784), below(10)),
    "cnn": (small_cnn, class_loss, reals(1, 28, 28), below(10)),
    "gpt": (gpt, class_loss, below(96, 64), below(96, 64)),
    "resnet": (lambda: image_net(basic_block), class_loss, reals(3, 32, 32), below(10)),
    "mobile": (lambda: image_net(inverted_block), class_loss, reals(3, 32, 32), below(10)),
    "lstm": (tagger, class_loss, below(5000, 100), below(20, 100)),
    "llama": (llama, class_loss, below(4096, 256), below(4096, 256)),
    "bert": (bert, class_loss, sentences, below(10)),
    "rec": (recommender, functional.mse_loss, below(1_000_000, 2), reals(1)),
    "ode": (ode, functional.mse_loss, reals(4), reals(4)),
}


def seconds_per_step(
    step: Callable[[Batch], Tensor], batches: list[Batch], seconds: float
) -> float:
    """The median of five rounds after one to warm up, with each loss read on the host."""

    def one_round() -> float:
        start, steps = time.perf_counter(), 0
        while time.perf_counter() - start < seconds or steps < 2:
            step(batches[steps % len(batches)]).item()
            steps += 1
        return (time.perf_counter() - start) / steps

    return statistics.median([one_round() for _ in range(6)][1:])


def captured(step: Callable[[Batch], Tensor], example: Batch) -> Callable[[Batch], Tensor]:
    fixed = (example[0].clone(), example[1].clone())
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            step(fixed)
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        loss = step(fixed)

    def replay(batch: Batch) -> Tensor:
        for place, given in zip(fixed, batch, strict=True):
            place.copy_(given)
        graph.replay()
        return loss

    return replay


def measure(workload: str, device: str, is_mixed: bool, as_graph: bool, seconds: float) -> None:
    kind, rows = workload.split("-")
    make_model, loss_of, make_input, make_target = WORKLOADS[kind]
    # A default device costs every op a call into Python, so the steps run without one.
    with torch.device(device):
        model = make_model().to(memory_format=torch.channels_last)
        batches = [(make_input(int(rows)), make_target(int(rows))) for _ in range(BATCHES)]
    if kind == "rec":
        # A CUDA graph cannot hold a sparse gradient.
        for layer in model.modules():
            if isinstance(layer, nn.Embedding):
                layer.sparse = not as_graph
        optimizer = torch.optim.SGD(model.parameters(), 0.01)
    else:
        optimizer = torch.optim.AdamW(model.parameters(), fused=True, capturable=as_graph)

    def step(batch: Batch) -> Tensor:
        optimizer.zero_grad()
        with torch.autocast(device, torch.bfloat16, enabled=is_mixed, cache_enabled=False):
            output = model(batch[0])
        loss = loss_of(output.float(), batch[1])
        loss.backward()
        optimizer.step()
        return loss.detach()

    each = seconds_per_step(captured(step, batches[0]) if as_graph else step, batches, seconds)
    row = {"peer": "graphs" if as_graph else "eager", "workload": workload, "mixed": is_mixed}
    weights = sum(weight.numel() for weight in model.parameters())
    print(json.dumps(row | {"step_us": each * 1e6, "weights": weights}), flush=True)


def main(device: str, seconds: str, *workloads: str) -> None:
    # Convolutions keep f32's precision, as products do by default and as Reel's do.
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    # A capture that fails can leave the device unusable, so those come last.
    for as_graph in (False, True) if device == "cuda" else (False,):
        for workload in workloads:
            for is_mixed in (False, True):
                try:
                    measure(workload, device, is_mixed, as_graph, float(seconds))
                except RuntimeError as error:
                    print(f"{workload}: {error}", file=sys.stderr)


if __name__ == "__main__":
    main(*sys.argv[1:])
