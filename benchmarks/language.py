"""Usage: language.py REEL_PROGRAM LLAMA_BENCH MODEL.gguf...

Times each model in language.cc and in a llama-bench, one after another, and a LoRA step on the
first of them beside PyTorch. It prints a table of each side's best over some passes. This Python
needs PyTorch, transformers and gguf.

`language.py cuda MODEL.gguf` prints what eager PyTorch does on a GPU, with weights of that size.
"""

import json
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

# A tensor, a module or an autograd context. PyTorch is imported only by the process that times it.
Value: TypeAlias = Any

PASSES = 3
THREADS = "2"
TOKENS = 256
GENERATED = 128
RANK = 8
# Without and with repacking at run time, and that with huge pages.
PEER_SETTINGS = (["-rtr", "0"], ["-rtr", "1"], ["-rtr", "1", "-thp", "1"])
TORCH_MODES = ("mkl", "onednn")


def output_of(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def torch_model(path: str) -> Value:
    """A frozen f32 Llama of the file's sizes."""
    import gguf
    import transformers

    fields = gguf.GGUFReader(path).fields
    sizes = {
        "num_hidden_layers": "block_count",
        "hidden_size": "embedding_length",
        "intermediate_size": "feed_forward_length",
        "num_attention_heads": "attention.head_count",
        "num_key_value_heads": "attention.head_count_kv",
    }
    config = transformers.LlamaConfig(
        vocab_size=len(fields["tokenizer.ggml.tokens"].data),
        use_cache=False,
        **{name: fields[f"llama.{key}"].contents() for name, key in sizes.items()},
    )
    del fields
    return transformers.LlamaForCausalLM(config).requires_grad_(False)


def add_adapters(model: Value, mode: str) -> None:
    import torch

    class OneDnn(torch.autograd.Function):  # type: ignore[misc]
        """A frozen layer's product in oneDNN, which is faster than MKL on AMD's processors."""

        @staticmethod
        def forward(context: Value, x: Value, weight: Value) -> Value:
            context.weight = weight
            return torch.ops.mkldnn._linear_pointwise(x, weight, None, "none", [], "")

        @staticmethod
        def backward(context: Value, slope: Value) -> Value:
            turned = context.weight.t()
            return torch.ops.mkldnn._linear_pointwise(slope, turned, None, "none", [], ""), None

    for name, layer in list(model.named_modules()):
        if not isinstance(layer, torch.nn.Linear):
            continue
        if mode == "onednn":
            layer.forward = lambda x, weight=layer.weight: OneDnn.apply(x, weight)
        if name != "lm_head":
            layer.b = torch.nn.Parameter(layer.weight.new_zeros(layer.out_features, RANK))
            layer.a = torch.nn.Parameter(layer.weight[:RANK].clone())
            layer.register_forward_hook(lambda own, x, y: y + (x[0] @ own.a.T * 2) @ own.b.T)


def median_seconds(action: Callable[[], object]) -> float:
    """Of five calls, after two to warm up."""
    times = []
    for _ in range(7):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return statistics.median(times[2:])


def generation_rates(model: Value, tokens: Value) -> dict[str, float]:
    def generate() -> None:
        cache = None
        for token in tokens[:, :GENERATED].split(1, 1):
            output = model(token, past_key_values=cache, use_cache=True)
            cache = output.past_key_values
            output.logits.cpu()

    reading = median_seconds(lambda: model(tokens, use_cache=True, logits_to_keep=1).logits.cpu())
    return {"prompt": TOKENS / reading, "generate": GENERATED / median_seconds(generate)}


def time_torch(path: str, mode: str) -> None:
    import resource

    import torch

    torch.set_num_threads(int(THREADS))
    model = torch_model(path)
    tokens = torch.randint(0, model.config.vocab_size, (1, TOKENS))
    figures = {}
    if mode == "cuda":
        model, tokens = model.cuda(), tokens.cuda()
        with torch.no_grad():
            figures = generation_rates(model, tokens)
    add_adapters(model, mode)
    optimizer = torch.optim.AdamW([p for p in model.parameters() if p.requires_grad], fused=True)

    def step() -> None:
        optimizer.zero_grad()
        loss = model(tokens, labels=tokens).loss
        loss.backward()
        optimizer.step()
        loss.item()

    figures["step_seconds"] = median_seconds(step)
    figures["peak_mebibytes"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(json.dumps(figures))


def compare_rates(reel: str, peer: str, models: list[str]) -> None:
    ours, theirs = defaultdict(list), defaultdict(list)
    for model in models * PASSES:
        for row in map(json.loads, output_of(reel, model, "prompt", "generate").splitlines()):
            ours[model, row["case"]].append(row["tokens_per_second"])
        for settings in PEER_SETTINGS:
            flags = [
                "-t",
                THREADS,
                "-p",
                str(TOKENS),
                "-n",
                str(GENERATED),
                "-o",
                "json",
                *settings,
            ]
            for row in json.loads(output_of(peer, "-m", model, *flags)):
                case = "prompt" if row["n_prompt"] > 0 else "generate"
                theirs[model, case].append(statistics.median(row["samples_ts"]))
    print("| Tokens a second | Reel | Peer | Ratio |\n|---|---|---|---|")
    for model, case in ours:
        own, other = max(ours[model, case]), max(theirs[model, case])
        print(f"| {Path(model).stem}, {case} | {own:,.0f} | {other:,.0f} | {own / other:.2f} |")


def compare_lora(reel: str, model: str) -> None:
    commands = {mode: [sys.executable, __file__, mode, model] for mode in TORCH_MODES}
    rows = defaultdict(list)
    for name, command in [("Reel", [reel, model, "lora"]), *commands.items()] * PASSES:
        rows[name].append(json.loads(output_of(*command)))
    print("\n| A LoRA step | Seconds | Peak MiB |\n|---|---|---|")
    for name, passes in rows.items():
        seconds, peak = (min(row[k] for row in passes) for k in ("step_seconds", "peak_mebibytes"))
        print(f"| {name} | {seconds:.3f} | {peak:,.0f} |")


def main() -> None:
    if len(sys.argv) == 3 and sys.argv[1] in (*TORCH_MODES, "cuda"):
        return time_torch(sys.argv[2], sys.argv[1])
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    compare_rates(sys.argv[1], sys.argv[2], sys.argv[3:])
    compare_lora(sys.argv[1], sys.argv[3])


if __name__ == "__main__":
    main()
