"""Writes functions.safetensors: PyTorch's values and gradients of ops that have many settings.

tests/training/functions_test.cc has a case of the same name for each one here.
"""

from functools import partial
from pathlib import Path

import torch
from make_training import Call, Record, normal, run, under
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional

Cases = dict[str, tuple[Call, list[Tensor]]]
IDS = torch.tensor([3, 0, 3, 3, 1, 0])


def by_segment(how: str, x: Tensor, ids: Tensor) -> Tensor:
    return x.new_zeros(5, 2).scatter_reduce(
        0, ids[:, None].expand_as(x), x, how, include_self=False
    )


def segment_softmax(x: Tensor, ids: Tensor) -> Tensor:
    result = torch.zeros_like(x)
    for segment in ids.unique():
        result[ids == segment] = x[ids == segment].softmax(0)
    return result


def small_ops() -> Cases:
    x, y = normal(3, 5), normal(3, 5)
    odd = torch.tensor([1, torch.nan, torch.inf, -torch.inf])
    rows = normal(6, 2)
    tied = torch.tensor([[2.0, 1], [1, 1], [2, 5], [-1, 5], [-4, 2], [1, -3]])
    return {
        "Chunk": (lambda x: x.chunk(4, 1), [x]),
        "ClipBelow": (lambda x: x.clamp(min=0.1), [x]),
        "ClipAbove": (lambda x, y: x.clamp(max=y), [x, y]),
        "CosineSimilarity": (functional.cosine_similarity, [x, normal(1, 5)]),
        "CosineOfTinyVectors": (partial(functional.cosine_similarity, dim=0), [x / 1e3, y]),
        "Lerp": (torch.lerp, [x, y, normal(5)]),
        "LerpByANumber": (lambda x, y: x.lerp(y, 0.75), [x, y]),
        "Meshgrid": (partial(torch.meshgrid, indexing="ij"), [normal(2), normal(3), normal(4)]),
        "MeshgridXY": (partial(torch.meshgrid, indexing="xy"), [normal(2), normal(3), normal(4)]),
        "NanToNum": (partial(torch.nan_to_num, nan=2, posinf=3, neginf=-4), [odd]),
        "Normalize": (functional.normalize, [x]),
        "NormalizeOptions": (partial(functional.normalize, p=1, dim=0, eps=2), [x]),
        "PadSequence": (
            lambda *parts: torch.nn.utils.rnn.pad_sequence(list(parts), True, 7),
            [normal(2, 2), normal(3, 2)],
        ),
        "Relu6": (functional.relu6, [torch.tensor([-1.0, 0, 3, 6, 7])]),
        "RmsNorm": (lambda x, w: functional.rms_norm(x, [5], w, 0.1), [x, normal(5)]),
        "SegmentSum": (partial(by_segment, "sum"), [rows, IDS]),
        "SegmentMean": (partial(by_segment, "mean"), [rows, IDS]),
        "SegmentMax": (partial(by_segment, "amax"), [rows, IDS]),
        "SegmentMaxOfTies": (partial(by_segment, "amax"), [tied, IDS]),
        "SegmentSoftmax": (segment_softmax, [30 * rows, IDS]),
    }


def resampling() -> Cases:
    image, volume = normal(2, 2, 4, 5), normal(1, 2, 3, 4, 2)
    grid = 1.2 * normal(2, 3, 4, 2)

    def resize(x: Tensor, **options: object) -> tuple[Call, list[Tensor]]:
        return partial(functional.interpolate, **options), [x]

    cases: Cases = {
        "Nearest": resize(image, size=(7, 3)),
        "NearestByFactors": resize(image, scale_factor=(1.7, 2)),
        "NearestExact": resize(image, size=(7, 3), mode="nearest-exact"),
        "Linear": resize(normal(2, 2, 5), scale_factor=2.5, mode="linear"),
        "Bilinear": resize(image, size=(3, 9), mode="bilinear"),
        "BilinearAligned": resize(image, size=(1, 9), mode="bilinear", align_corners=True),
        "Bicubic": resize(image, scale_factor=1.5, mode="bicubic"),
        "BicubicAligned": resize(image, size=6, mode="bicubic", align_corners=True),
        "Trilinear": resize(volume, size=(4, 3, 5), mode="trilinear"),
        "GridOfAVolume": (
            partial(functional.grid_sample, align_corners=False),
            [volume, normal(1, 2, 2, 3, 3) / 2],
        ),
    }
    for m, mode in enumerate(["nearest", "bilinear", "bicubic"]):
        for p, padding in enumerate(["zeros", "border", "reflection"]):
            for aligned in (False, True):
                sample = partial(
                    functional.grid_sample, mode=mode, padding_mode=padding, align_corners=aligned
                )
                cases[f"Grid{m}{p}{int(aligned)}"] = (sample, [image, grid])
    return cases


def ceil_mode() -> Cases:
    image = normal(2, 2, 6, 8)
    average = partial(functional.avg_pool2d, kernel_size=3, stride=2, padding=1, ceil_mode=True)
    return {
        "MaxPoolCeil": (
            partial(functional.max_pool2d, kernel_size=3, stride=2, padding=1, ceil_mode=True),
            [image],
        ),
        "MaxPoolCeilDilated": (
            partial(functional.max_pool1d, kernel_size=2, stride=3, dilation=2, ceil_mode=True),
            [normal(2, 7)],
        ),
        "MaxPoolCeilInThePadding": (
            partial(functional.max_pool1d, kernel_size=2, stride=2, padding=1, ceil_mode=True),
            [normal(1, 2, 5)],
        ),
        "AvgPoolCeil": (average, [image]),
        "AvgPoolCeilWithoutPadding": (partial(average, count_include_pad=False), [image]),
    }


def ctc() -> Cases:
    """Through log_softmax, since PyTorch's gradient is right only after one."""

    def loss(logits: Tensor, *rest: Tensor, **options: object) -> Tensor:
        return partial(functional.ctc_loss, **options)(logits.log_softmax(2), *rest)

    logits = normal(7, 4, 5)
    targets = torch.tensor([[1, 2, 2], [3, 1, 0], [4, 4, 4], [0, 0, 0]])
    lengths = torch.tensor([3, 2, 3, 0])
    fitting = [logits, targets, torch.tensor([7, 4, 5, 6]), lengths]
    too_short = [logits, targets, torch.tensor([7, 4, 4, 6]), lengths]
    return {
        "Ctc": (loss, fitting),
        "CtcSum": (partial(loss, reduction="sum"), fitting),
        "CtcWithAnotherBlank": (
            partial(loss, blank=4, reduction="none"),
            [logits, targets.clamp(max=3), *fitting[2:]],
        ),
        "CtcZeroInfinity": (partial(loss, zero_infinity=True), too_short),
    }


def main() -> None:
    torch.manual_seed(0)
    record: Record = {}
    for name, (function, inputs) in (small_ops() | resampling() | ceil_mode() | ctc()).items():
        record |= under(name, run(function, inputs, {}))
    contiguous = {name: value.contiguous() for name, value in record.items()}
    save_file(contiguous, Path(__file__).with_name("functions.safetensors"), {"format": "pt"})


if __name__ == "__main__":
    main()
