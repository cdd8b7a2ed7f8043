"""Exports four models with both of PyTorch's exporters, into models/.

Beside each goes what PyTorch gives on a batch of another size, and the losses of ten steps of SGD.
"""

from pathlib import Path

import onnx
import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional

FOLDER = Path(__file__).parent / "models"


class Cnn(nn.Module):  # type: ignore[misc]
    # No batch norm follows a convolution: the exporters would merge them, and SGD would then take
    # other steps than it does here.
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv2d(3, 8, 3, padding=1), nn.ReLU(), nn.BatchNorm2d(8), nn.MaxPool2d(3, 2, 1)
        )
        self.block = nn.Sequential(
            nn.Conv2d(8, 8, 3, stride=2, padding=1, groups=8),
            nn.GroupNorm(2, 8),
            nn.Hardswish(),
            nn.Upsample(scale_factor=2, mode="bilinear"),
            nn.Conv2d(8, 8, 2, padding="same"),
            nn.ReLU6(),
        )
        self.pool = nn.Sequential(nn.AvgPool2d(3, 2, ceil_mode=True), nn.AdaptiveAvgPool2d(1))
        self.head = nn.Sequential(nn.Dropout(0.2), nn.Linear(8, 5))

    def forward(self, x: Tensor) -> Tensor:
        x = self.stem(x)
        x = self.pool(x + self.block(x))
        return self.head(x.view(x.size(0), -1))


class Transformer(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.tokens = nn.Embedding(11, 16)
        self.positions = nn.Embedding(12, 16)
        self.layer = nn.TransformerEncoderLayer(16, 2, 32, activation="gelu", batch_first=True)
        self.norm = nn.LayerNorm(16)
        self.qkv = nn.Linear(16, 48)
        self.head = nn.Linear(16, 5)

    def forward(self, tokens: Tensor) -> Tensor:
        batch, length = tokens.shape
        x = self.tokens(tokens) + self.positions(torch.arange(length))
        x = self.layer(x, src_key_padding_mask=tokens == 0)
        heads = [
            part.view(batch, length, 4, 4).transpose(1, 2)
            for part in self.qkv(self.norm(x)).split(16, dim=2)
        ]
        attended = functional.scaled_dot_product_attention(*heads, is_causal=True)
        x = x + attended.transpose(1, 2).reshape(batch, length, 16)
        return self.head(x[:, -1])


class Fresh(nn.Module):  # type: ignore[misc]
    """As it is before training, so that the exporters merge the weights of its norms."""

    def __init__(self) -> None:
        super().__init__()
        self.tokens = nn.Embedding(5, 4)
        self.register_buffer("sines", torch.arange(28.0).sin().view(7, 4))
        self.gain = nn.Parameter(torch.tensor(0.7))
        self.first = nn.LayerNorm(4)
        self.mix = nn.Linear(4, 4)
        self.second = nn.LayerNorm(4)
        self.across = nn.Sequential(nn.BatchNorm1d(7), nn.Tanh(), nn.GroupNorm(1, 7))
        self.head = nn.Linear(4, 5, bias=False)
        self.head.weight = self.tokens.weight

    def forward(self, tokens: Tensor) -> Tensor:
        x = self.first(self.tokens(tokens) + self.sines)
        x = self.across(self.second(x + self.mix(x).tanh()))
        return self.gain * self.head(x).mean(1)


class Recurrent(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(3, 4, batch_first=True, bidirectional=True)
        self.gru = nn.GRU(8, 4, batch_first=True)
        self.rnn = nn.RNN(4, 5, batch_first=True)

    def forward(self, x: Tensor) -> Tensor:
        return self.rnn(self.gru(self.lstm(x)[0])[0])[0][:, -1]


def export(name: str, model: nn.Module, example: Tensor, axes: dict[int, str]) -> None:
    names = {"input_names": ["x"], "output_names": ["logits"]}
    # The older exporter writes the length of a sequence into its attention as a number.
    for exporter, options in {
        "dynamo": {"dynamo": True, "dynamic_shapes": [axes], "external_data": False},
        "script": {"dynamo": False, "dynamic_axes": {"x": {0: "batch"}}, "opset_version": 14},
    }.items():
        # The newer exporter unrolls an RNN, and fixes its batch.
        if isinstance(model, Recurrent) and exporter == "dynamo":
            continue
        path = FOLDER / f"{name}_{exporter}.onnx"
        torch.onnx.export(model, (example,), path, **names, **options)
        saved = onnx.load(path)
        for node in saved.graph.node:
            del node.metadata_props[:]  # Stack traces, with the paths of whoever runs this.
        data = path.with_suffix(".data")
        data.unlink(missing_ok=True)
        onnx.save(saved, path, save_as_external_data=exporter == "dynamo", location=data.name)


def write_case(name: str, model: nn.Module, x: Tensor, axes: dict[int, str]) -> None:
    # Noise stands in for training, after which no two tensors are equal.
    for tensor in model.state_dict().values():
        if tensor.is_floating_point() and not isinstance(model, Fresh):
            tensor += 0.1 * torch.randn_like(tensor)
    export(name, model.eval(), x[:2], axes)

    labels = torch.arange(len(x)) % 5
    expected = {"x": x, "labels": labels, "logits": model(x).detach()}
    if len(axes) > 1:
        expected["short_logits"] = model(x[:, :3]).detach()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
    losses = []
    for _ in range(10):
        optimizer.zero_grad()
        loss = functional.cross_entropy(model(x), labels)
        loss.backward()
        optimizer.step()
        losses.append(loss.detach())
    save_file(expected | {"losses": torch.stack(losses)}, FOLDER / f"{name}.safetensors")


torch.manual_seed(0)
torch.backends.mha.set_fastpath_enabled(False)
write_case("cnn", Cnn(), torch.randn(3, 3, 12, 12), {0: "batch"})
tokens = torch.randint(1, 11, (3, 7))
tokens[1, 4:6] = 0
write_case("transformer", Transformer(), tokens, {0: "batch", 1: "length"})
write_case("fresh", Fresh(), tokens % 5, {0: "batch"})
write_case("recurrent", Recurrent(), torch.randn(3, 6, 3), {0: "batch"})
