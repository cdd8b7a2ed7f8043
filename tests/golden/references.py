"""The references of the op table's rows for linear algebra, transforms and selections."""

from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def spread(a: Array) -> Array:
    return np.asarray(a / 16 + np.eye(*a.shape[-2:]) * np.arange(1, a.shape[-1] + 1))


def rolled(a: Array) -> Array:
    return np.asarray(np.roll(spread(a), 1, -2))


def hermitian(a: Array) -> Array:
    return np.asarray((spread(a) + spread(a).conj().mT) / 2)


def joined(*results: Array) -> Array:
    return np.concat([np.ravel(result) for result in results])


def lu(a: Array) -> list[Array]:
    return [factor.numpy() for factor in torch.linalg.lu(torch.tensor(a))]


def phases(vectors: Array) -> Array:
    """That of the first element of each column that has 0.9 of its largest magnitude."""
    sizes = abs(vectors)
    leaders = vectors[np.argmax(sizes >= 0.9 * sizes.max(0), 0), range(vectors.shape[1])]
    return np.asarray(leaders / abs(leaders))


def eigenpairs(values: Array, vectors: Array) -> Array:
    order = np.argsort(values)
    return joined((vectors / phases(vectors))[:, order], values[order])


def singular_factors(a: Array) -> Array:
    u, s, vh = np.linalg.svd(a, full_matrices=False)
    return joined(u / phases(u), s, phases(u)[:, None] * vh)


def parts(z: Array) -> Array:
    return np.stack([z.real, z.imag], -1)


def padded(a: Array, size: int, fill: int) -> Array:
    return np.concat([a, np.full((size - len(a), *a.shape[1:]), fill)])
