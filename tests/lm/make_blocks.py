"""Writes golden/blocks.gguf with the gguf package: random blocks of each type, and their values."""

from pathlib import Path

import gguf
import numpy as np

# Where each type's f16 units lie in a block. Random bytes there could be NaN.
UNITS = {"Q4_0": [0], "Q4_1": [0, 2], "Q5_0": [0], "Q5_1": [0, 2], "Q8_0": [0], "Q2_K": [80, 82]}
UNITS |= {"Q3_K": [108], "Q4_K": [0, 2], "Q5_K": [0, 2], "Q6_K": [208]}
ROWS = 3


def main() -> None:
    out = gguf.GGUFWriter(Path(__file__).parent / "golden" / "blocks.gguf", "blocks")
    out.add_uint8("u8", 200)
    out.add_int16("i16", -300)
    out.add_uint64("u64", 1 << 40)
    out.add_float64("f64", 0.1)
    out.add_bool("bool", True)
    out.add_array("texts", ["a", "\u00e9"])
    out.add_array("integers", [1, -2, 3])
    rng = np.random.default_rng(0)
    for name, places in UNITS.items():
        kind = gguf.GGMLQuantizationType[name]
        weights, size = gguf.GGML_QUANT_SIZES[kind]
        # The rows of the small blocks end within a run of 256.
        count = 2 if weights == 256 else 11
        blocks = rng.integers(0, 256, (ROWS, count, size), np.uint8)
        for place in places:
            units = rng.standard_normal((ROWS, count, 1)) / 100
            units[0, 0] = 1e-6
            blocks[..., place : place + 2] = units.astype(np.float16).view(np.uint8)
        blocks = blocks.reshape(ROWS, -1)
        out.add_tensor(name, blocks, raw_dtype=kind)
        out.add_tensor(f"{name}.values", gguf.dequantize(blocks, kind))
    numbers = rng.standard_normal((4, 64), np.float32)
    numbers[0, :32] = 0
    numbers[1, :32] = np.arange(-16, 16) * 8 + 1.5
    out.add_tensor("numbers", numbers)
    for name in ("Q4_0", "Q8_0"):
        kind = gguf.GGMLQuantizationType[name]
        out.add_tensor(f"numbers.{name}", gguf.quantize(numbers, kind), raw_dtype=kind)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


if __name__ == "__main__":
    main()
