"""Writes files/: small arrays of every dtype, as NumPy and the safetensors package save them."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import save_file

# By Reel's names. NumPy has no bfloat16, and safetensors no complex128.
DTYPES = {
    "bool": torch.bool,
    "u8": torch.uint8,
    "i8": torch.int8,
    "u32": torch.uint32,
    "i32": torch.int32,
    "i64": torch.int64,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f64": torch.float64,
    "complex64": torch.complex64,
    "complex128": torch.complex128,
}
VALUES = torch.tensor([[0, 1, 2.5], [3, 50, 101]], dtype=torch.float64)


def write_foreign_dtypes(folder: Path) -> None:
    """Those that Reel widens, each beside what it should become. The floats have every code."""
    codes = torch.arange(256, dtype=torch.uint8)
    narrow = {
        "i16": (torch.tensor([-32768, -1, 32767], dtype=torch.int16), torch.int32),
        "u16": (torch.tensor([0, 258, 65535], dtype=torch.uint16), torch.int32),
        "u64": (torch.tensor([0, 2**63 - 1], dtype=torch.uint64), torch.int64),
        "e4m3": (codes.clone().view(torch.float8_e4m3fn), torch.bfloat16),
        "e5m2": (codes.clone().view(torch.float8_e5m2), torch.bfloat16),
    }
    tensors = {name: tensor for name, (tensor, _) in narrow.items()}
    widened = {f"{name}_widened": tensor.to(wide) for name, (tensor, wide) in narrow.items()}
    save_file(tensors | widened, folder / "foreign.safetensors")
    np.save(folder / "i16", tensors["i16"].numpy().astype(">i2"))
    for name in ("u16", "u64"):
        np.save(folder / name, tensors[name].numpy())
    np.save(folder / "huge_u64", np.array([2**63], np.uint64))


def write_archives(folder: Path) -> None:
    arrays: dict[str, Any] = {
        "cube": np.arange(24, dtype=np.int32).reshape(2, 3, 4),
        "a/../é": np.float32(7),
        "short": np.array([-3, 300], np.int16),
    }
    np.savez(folder / "plain", **arrays)
    np.savez_compressed(folder / "compressed", **arrays)
    np.savez(folder / "objects", x=np.array([{}]))


def main() -> None:
    folder = Path(__file__).with_name("files")
    folder.mkdir(exist_ok=True)
    for name, dtype in DTYPES.items():
        tensor = (VALUES * (1 + 2j) if dtype.is_complex else VALUES).to(dtype)
        if dtype != torch.bfloat16:
            np.save(folder / name, tensor.numpy())
        if dtype != torch.complex128:
            save_file({"x": tensor}, folder / f"{name}.safetensors")

    cube = np.arange(24, dtype=np.int32).reshape(2, 3, 4)
    np.save(folder / "fortran", np.asfortranarray(cube))
    np.save(folder / "big_endian", (VALUES.numpy() * (1 + 2j)).astype(">c8"))
    np.save(folder / "scalar", np.float32(7))
    np.save(folder / "empty", np.zeros((0,), np.float32))
    np.save(folder / "structured", np.zeros(2, [("x", "f4")]))
    np.save(folder / "text", np.array(["a"]))
    with (folder / "version_3.npy").open("wb") as file:
        np.lib.format.write_array(file, cube, version=(3, 0))
    write_foreign_dtypes(folder)
    write_archives(folder)


if __name__ == "__main__":
    main()
