"""Usage: check_exports.py REEL FOLDER [GRAPH.json ...]

Has ONNX's checker and ONNX Runtime judge what Reel exports: each model that write_exports left in
FOLDER, and each graph as the reel command converts and runs it.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from safetensors.numpy import load_file

TOLERANCE = 1e-4
Tensors = dict[str, NDArray[np.generic]]


def largest_error(model: Path, tensors: Tensors) -> float:
    """Absolute, or relative where a value is over 1."""
    onnx.checker.check_model(model, full_check=True)
    session = onnxruntime.InferenceSession(model)
    [found] = session.run(None, {each.name: tensors[each.name] for each in session.get_inputs()})
    expected = tensors[session.get_outputs()[0].name]
    if (found.shape, found.dtype) != (expected.shape, expected.dtype):
        return float("inf")
    if not np.issubdtype(found.dtype, np.floating):
        return 0.0 if np.array_equal(found, expected) else float("inf")
    a, b = found.astype(float), expected.astype(float)
    differ = (a != b) & ~(np.isnan(a) & np.isnan(b))
    return float(np.max(abs(a[differ] - b[differ]) / np.maximum(abs(b[differ]), 1), initial=0))


def converted(reel: str, graph: str, folder: Path) -> tuple[Path, Tensors]:
    """The graph as ONNX, and what Reel gives for 257 random rows."""
    model = folder / "converted.onnx"
    subprocess.run([reel, "graph", "convert", graph, model], check=True)
    [port] = onnx.load(model).graph.input
    shape = [extent.dim_value or 257 for extent in port.type.tensor_type.shape.dim]
    np.save(folder / f"{port.name}.npy", np.random.default_rng(0).random(shape, np.float32))
    given = f"{port.name}={folder / port.name}.npy"
    subprocess.run([reel, "graph", "run", graph, "--input", given, "--out", folder], check=True)
    return model, {file.stem: np.load(file) for file in folder.glob("*.npy")}


def main(reel: str, cases: str, *graphs: str) -> bool:
    errors = {}
    for model in sorted(Path(cases).glob("*.onnx")):
        errors[model.stem] = largest_error(model, load_file(model.with_suffix(".safetensors")))
    print(f"{len(errors)} cases: {max(errors.values()):.1e}")
    for graph in graphs:
        with tempfile.TemporaryDirectory() as folder:
            errors[graph] = largest_error(*converted(reel, graph, Path(folder)))
        print(f"{graph}: {errors[graph]:.1e}")
    wrong = {name: error for name, error in errors.items() if not error <= TOLERANCE}
    for name, error in wrong.items():
        print(f"{name} is wrong by {error:.1e}")
    return not wrong


sys.exit(0 if main(*sys.argv[1:]) else 1)
