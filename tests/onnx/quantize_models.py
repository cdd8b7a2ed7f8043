"""Quantises two models in each way that ONNX Runtime's quantiser has, into models/.

Beside each goes an input and what ONNX Runtime gives for it.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from numpy.typing import NDArray
from onnxruntime.quantization import QuantFormat, QuantType, quantize_dynamic, quantize_static
from safetensors.numpy import save_file
from torch import Tensor, nn
from torch.nn import functional

FOLDER = Path(__file__).parent / "models"
Feed = dict[str, NDArray[np.float32]]


class Images(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv2d(3, 4, 3, padding=1)
        self.depthwise = nn.Conv2d(4, 4, 3, padding=1, groups=4)
        self.mix = nn.Parameter(torch.randn(2, 2))
        self.head = nn.Linear(8, 5)

    def forward(self, x: Tensor) -> Tensor:
        x = functional.max_pool2d(self.stem(x).relu(), 2)
        gated = x * self.depthwise(x).sigmoid()
        # The mean of an even number of integers could be a tie, which runtimes round either way.
        x = functional.avg_pool2d(torch.cat([x + gated, gated], 1), 3)
        x = functional.leaky_relu(x @ self.mix, 0.1)
        return self.head(4 * functional.adaptive_avg_pool2d(x, 1).flatten(1)).softmax(1)


class Sequences(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.smooth = nn.Conv1d(3, 4, 2)
        self.lstm = nn.LSTM(4, 3, bidirectional=True)
        self.head = nn.Linear(6, 5)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.lstm(self.smooth(x).permute(2, 0, 1))[0])


class Calibration:
    def __init__(self, x: Tensor) -> None:
        self.feeds: Iterator[Feed] = iter([{"x": x.numpy()}])

    def get_next(self) -> Feed | None:
        return next(self.feeds, None)


def write_case(name: str, model: nn.Module, x: Tensor, form: QuantFormat | None) -> None:
    path = FOLDER / f"{name}.onnx"
    with tempfile.NamedTemporaryFile(suffix=".onnx") as plain:
        names = {"input_names": ["x"], "dynamic_axes": {"x": {0: "batch"}}}
        torch.onnx.export(model.eval(), (x,), plain.name, dynamo=False, opset_version=17, **names)
        # With the full range, ONNX Runtime's products saturate on processors that lack VNNI.
        options = {"per_channel": True, "reduce_range": True}
        if form is None:
            quantize_dynamic(plain.name, path, weight_type=QuantType.QUInt8, reduce_range=True)
        else:
            options["activation_type"] = QuantType.QUInt8
            quantize_static(plain.name, path, Calibration(x), form, **options)
    # Its optimiser would put an approximate operator in place of a quantised Softmax.
    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    [y] = onnxruntime.InferenceSession(path, settings).run(None, {"x": x.numpy()})
    save_file({"x": x.numpy(), "y": y}, path.with_suffix(".safetensors"))


torch.manual_seed(0)
images = torch.randn(3, 3, 12, 12)
write_case("quantized_operators", Images(), images, QuantFormat.QOperator)
write_case("quantized_pairs", Images(), images, QuantFormat.QDQ)
write_case("quantized_dynamically", Sequences(), torch.randn(2, 3, 6), None)
