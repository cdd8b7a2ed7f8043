"""Trains examples/char_gpt and its twin in PyTorch from one start, and compares their losses.

Usage: follow_gpt.py CHAR_GPT TEXT.gz
"""

import gzip
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor, nn

CONTEXT, WIDTH, BATCH, STEPS = 64, 128, 16, 500
STRIDE = 2**31 - 1
TOLERANCE = 0.05


def make_model(vocabulary: int) -> nn.ModuleDict:
    blocks = [
        nn.TransformerEncoderLayer(
            WIDTH, 4, 4 * WIDTH, dropout=0, activation="gelu", batch_first=True, norm_first=True
        )
        for _ in range(4)
    ]
    body = nn.ModuleList([*blocks, nn.LayerNorm(WIDTH), nn.Linear(WIDTH, vocabulary)])
    model = nn.ModuleDict({"tokens": nn.Embedding(vocabulary, WIDTH), "body": body})
    model.register_parameter("positions", nn.Parameter(torch.randn(CONTEXT, WIDTH)))
    return model


def next_token_loss(model: nn.ModuleDict, windows: Tensor) -> Tensor:
    *blocks, norm, head = model["body"].children()
    mask = nn.Transformer.generate_square_subsequent_mask(CONTEXT)
    hidden = model["tokens"](windows[:, :-1]) + model.get_parameter("positions")
    for block in blocks:
        hidden = block(hidden, mask, is_causal=True)
    return nn.functional.cross_entropy(head(norm(hidden)).mT, windows[:, 1:])


def main(program: str, path: str) -> None:
    torch.manual_seed(0)
    text = torch.tensor(list(gzip.decompress(Path(path).read_bytes())))
    alphabet, tokens = text.unique(return_inverse=True)
    model = make_model(len(alphabet))
    with tempfile.NamedTemporaryFile() as start:
        save_file(model.state_dict(), start.name)
        printed = subprocess.check_output([program, path, str(STEPS), start.name])
    ours = {int(step): float(loss) for step, loss in re.findall(rb"step (\d+) loss (\S+)", printed)}

    windows = tokens.unfold(0, CONTEXT + 1, 1)
    optimizer = torch.optim.AdamW(model.parameters())
    gaps = []
    for step, numbers in enumerate(torch.arange(STEPS * BATCH).split(BATCH), start=1):
        optimizer.zero_grad()
        loss = next_token_loss(model, windows[numbers * STRIDE % len(windows)])
        loss.backward()
        optimizer.step()
        if step in ours:
            print(f"step {step}: Reel {ours[step]:.4f}, PyTorch {loss.item():.4f}")
            gaps.append(abs(ours[step] - loss.item()))
    if STEPS not in ours or not all(gap <= TOLERANCE for gap in gaps):
        sys.exit(f"the losses differ by more than {TOLERANCE}")


if __name__ == "__main__":
    main(*sys.argv[1:])
