"""Writes ops.safetensors: what NumPy and PyTorch give for the rows of the op table.

Takes the folder that //tests/op_table:write_inputs filled, and on standard input what it printed.
"""

import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np
import references
import torch
from numpy.typing import NDArray
from safetensors.numpy import save_file
from torch.nn import functional

Array: TypeAlias = NDArray[Any]


class OnArrays:
    """A module of PyTorch, whose functions take and give NumPy arrays."""

    def __init__(self, module: ModuleType) -> None:
        self.module = module

    def __getattr__(self, name: str) -> Callable[..., Array]:
        def call(*arguments: object, **options: object) -> Array:
            tensors = [torch.tensor(x) if isinstance(x, np.ndarray) else x for x in arguments]
            return np.asarray(getattr(self.module, name)(*tensors, **options).numpy())

        return call


def gelu_slope(x: Array) -> Array:
    return OnArrays(torch.ops.aten).gelu_backward(np.ones_like(x), x)


def silu_slope(x: Array) -> Array:
    return OnArrays(torch.ops.aten).silu_backward(np.ones_like(x), x)


def layer_norm_backward(x: Array, weight: Array, incoming: Array) -> Array:
    inputs = [torch.tensor(a, requires_grad=True) for a in (x, weight, np.zeros_like(weight))]
    result = functional.layer_norm(inputs[0], weight.shape, *inputs[1:])
    parts = torch.autograd.grad(result, inputs, torch.tensor(incoming))
    return np.concat([part.numpy().flatten() for part in parts])


def gradients(function: str, inputs: list[Array], incoming: Array, **options: object) -> Array:
    """Those of the inputs of one of PyTorch's functions, end to end."""
    tensors = [torch.tensor(a, requires_grad=True) for a in inputs]
    result = getattr(functional, function)(*tensors, **options)
    parts = torch.autograd.grad(result, tensors, torch.tensor(incoming))
    return np.concat([part.numpy().flatten() for part in parts])


def adamw(weight: Array, mean: Array, square: Array, gradient: Array) -> Array:
    """The weight and both moments after a third step."""
    state = [torch.tensor(a) for a in (weight, mean, square)]
    state[0].grad = torch.tensor(gradient)
    optimizer = torch.optim.AdamW(state[:1], lr=0.1, betas=(0.8, 0.9), eps=1e-3, weight_decay=0.05)
    optimizer.state[state[0]] = {
        "step": torch.tensor(2.0),
        "exp_avg": state[1],
        "exp_avg_sq": state[2],
    }
    optimizer.step()
    return np.stack([tensor.numpy() for tensor in state])


def scan(
    turn: Callable[[Array, Array], tuple[Array, Array]], carry: Array, xs: Array, step: int = 1
) -> Array:
    """The last carry and each y, end to end."""
    ys = []
    for x in xs[::step]:
        carry, y = turn(carry, x)
        ys.append(y)
    return np.concat([carry, *ys[::step]])


def loop(goes_on: Callable[[Array], bool], turn: Callable[[Array], Array], carry: Array) -> Array:
    while goes_on(carry):
        carry = turn(carry)
    return carry


def recurrence(kind: str, reverse: bool, *arrays: Array) -> Array:
    """One direction of a layer on sequences of 3 and 1 steps: the output and the last state."""
    x, input_weight, hidden_weight, bias, first = (torch.tensor(a) for a in arrays)
    hidden = first.shape[1]
    layer = getattr(torch.nn, kind)(x.shape[2], hidden, bidirectional=True, dtype=x.dtype)
    weights = [input_weight, hidden_weight, bias, bias] * 2
    layer.load_state_dict(dict(zip(layer.state_dict(), weights, strict=True)))
    state = torch.stack([first, first])
    packed = torch.nn.utils.rnn.pack_padded_sequence(x, [3, 1])
    output, last = layer(packed, (state, state) if kind == "LSTM" else state)
    padded = torch.nn.utils.rnn.pad_packed_sequence(output)[0].split(hidden, -1)
    parts = [padded, *(last if kind == "LSTM" else [last])]
    return np.concat([part[int(reverse)].detach().numpy().flatten() for part in parts])


def main() -> None:
    names: dict[str, object] = {"np": np, "torch": OnArrays(torch), "F": OnArrays(functional)}
    helpers = (
        gelu_slope,
        silu_slope,
        layer_norm_backward,
        gradients,
        adamw,
        scan,
        loop,
        recurrence,
    )
    names |= {f.__name__: f for f in helpers}
    names |= vars(references) | {"la": np.linalg, "torch": names["torch"]}
    np.seterr(invalid="ignore")
    results = {}
    for line in sys.stdin:
        key, expression = line.split("\t")
        inputs = {path.stem: np.load(path) for path in Path(sys.argv[1], key).iterdir()}
        result = np.asarray(eval(expression, names | inputs))
        # The format has no complex128, so the two parts go along a last axis.
        if np.iscomplexobj(result):
            result = np.stack([result.real, result.imag], axis=-1)
        results[key] = result.copy(order="C")
    save_file(results, Path(__file__).with_name("ops.safetensors"))


if __name__ == "__main__":
    main()
