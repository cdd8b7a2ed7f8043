"""Usage: science.py REEL_PROGRAM TORCH_PYTHON JAX_PYTHON

Times the cases of science.cc in Reel, PyTorch and JAX, one after another, and prints a table. Each
peer runs this file in its own Python, with its name and a case as the arguments.
"""

import importlib
import json
import math
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any, TypeAlias

# An array, a dtype or a tuple of arrays, of either peer.
Value: TypeAlias = Any

CASES = (
    "gaussian-process",
    "solve-1000",
    "cholesky-1000",
    "eigh-500",
    "svd-500",
    "small-solves",
    "rfft-4096",
    "rfft-4099",
)
ROUND_SECONDS = 0.3
REPEATS = 3


class Peer:
    """What differs between the two libraries. `xp` is the module that has NumPy's names."""

    def __init__(self, name: str) -> None:
        self.is_jax = name == "jax"
        self.library = importlib.import_module(name)
        if self.is_jax:
            self.library.config.update("jax_enable_x64", True)
        self.xp = importlib.import_module("jax.numpy") if self.is_jax else self.library

    def cholesky_solve(self, factor: Value, b: Value) -> Value:
        if self.is_jax:
            return importlib.import_module("jax.scipy.linalg").cho_solve((factor, True), b)
        return self.library.cholesky_solve(b, factor)

    def plain(self, f: Callable[..., Value], inputs: list[Value]) -> Callable[[], Value]:
        if not self.is_jax:
            return lambda: f(*inputs)
        compiled = self.library.jit(f)
        return lambda: self.library.block_until_ready(compiled(*inputs))

    def with_gradient(self, loss: Callable[..., Value], inputs: list[Value]) -> Callable[[], Value]:
        if self.is_jax:
            return self.plain(self.library.value_and_grad(loss, range(len(inputs))), inputs)
        leaves = [x.requires_grad_() for x in inputs]

        def run() -> Value:
            value = loss(*leaves)
            return value.detach(), self.library.autograd.grad(value, leaves)

        return run


def make_case(peer: Peer, case: str) -> Callable[[], Value]:
    """Its first result is the one that is checked."""
    xp = peer.xp

    def noise(*shape: int, dtype: Value = xp.float64) -> Value:
        k = xp.arange(math.prod(shape), dtype=xp.float64)
        return xp.asarray(k * k % 1000003 * 7919 % 1000003 / 1000003 - 0.5, dtype=dtype).reshape(
            shape
        )

    def symmetric(side: int, shift: float) -> Value:
        return noise(side, side) + noise(side, side).T + shift * xp.eye(side, dtype=xp.float64)

    x = 6 * noise(500, 1)
    y = xp.sin(x)

    def likelihood(logs: Value) -> Value:
        distances = xp.square((x - x.T) * xp.exp(-logs[0]))
        covariance = xp.exp(logs[1] - 0.5 * distances) + xp.exp(logs[2]) * xp.eye(
            500, dtype=xp.float64
        )
        factor = xp.linalg.cholesky(covariance)
        return 0.5 * (y * peer.cholesky_solve(factor, y)).sum() + xp.log(xp.diagonal(factor)).sum()

    def power(signal: Value) -> Value:
        z = xp.fft.rfft(signal)
        return (xp.square(z.real) + xp.square(z.imag)).sum()

    def singular_values_first(a: Value) -> Value:
        u, s, vh = xp.linalg.svd(a, full_matrices=False)
        return s, u, vh

    if case == "gaussian-process":
        return peer.with_gradient(likelihood, [xp.asarray([0.0, 0.0, -2.0], dtype=xp.float64)])
    if case == "solve-1000":
        return peer.plain(lambda a, b: (xp.linalg.solve(a, b),), [noise(1000, 1000), noise(1000)])
    if case == "cholesky-1000":
        return peer.plain(lambda a: (xp.linalg.cholesky(a),), [symmetric(1000, 100)])
    if case == "eigh-500":
        return peer.plain(xp.linalg.eigh, [symmetric(500, 0)])
    if case == "svd-500":
        return peer.plain(singular_values_first, [noise(500, 500)])
    if case == "small-solves":
        matrices = noise(100_000, 3, 3, dtype=xp.float32) + 2 * xp.eye(3, dtype=xp.float32)
        inputs = [matrices, noise(100_000, 3, 1, dtype=xp.float32)]
        return peer.with_gradient(lambda a, b: xp.square(xp.linalg.solve(a, b)).sum(), inputs)
    return peer.with_gradient(power, [noise(64, int(case.removeprefix("rfft-")), dtype=xp.float32)])


def time_peer(name: str, case: str) -> None:
    """As timing.h does it: the median of five rounds, after one to warm up."""
    run = make_case(Peer(name), case)
    first = run()[0]

    def one_round() -> float:
        start, calls = time.perf_counter(), 0
        while time.perf_counter() - start < ROUND_SECONDS or calls < 2:
            run()
            calls += 1
        return (time.perf_counter() - start) / calls

    seconds = statistics.median([one_round() for _ in range(6)][1:])
    print(json.dumps({"seconds": seconds, "check": math.sqrt(float((first * first).sum()))}))


def compare(reel: str, torch_python: str, jax_python: str) -> None:
    commands = [[reel], [torch_python, __file__, "torch"], [jax_python, __file__, "jax"]]
    print("| Case | Reel, ms | PyTorch, ms | JAX, ms | Against the faster |\n|---|---|---|---|---|")
    for case in CASES:
        turns = [
            [json.loads(subprocess.check_output([*command, case])) for command in commands]
            for _ in range(REPEATS)
        ]
        checks = [row["check"] for row in turns[0]]
        if not math.isclose(min(checks), max(checks), rel_tol=1e-4):
            sys.exit(f"{case}: the results differ: {checks}")
        times = [
            statistics.median(row["seconds"] for row in rows) for rows in zip(*turns, strict=True)
        ]
        cells = " | ".join(f"{seconds * 1e3:.3g}" for seconds in times)
        print(f"| `{case}` | {cells} | {min(times[1:]) / times[0]:.2f}x |", flush=True)


if __name__ == "__main__":
    if len(sys.argv) == 4:
        compare(*sys.argv[1:])
    elif len(sys.argv) == 3:
        time_peer(*sys.argv[1:])
    else:
        sys.exit(__doc__)
