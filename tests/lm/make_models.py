"""Writes small random models as Hugging Face folders, with what transformers computes from them.

That is the logits, and the loss and its gradients with an adapter on every linear layer. The Llama
is also written as GGUF, with the tokens that llama.cpp's tokenizer gives.
"""

import json
import subprocess
import sys
from pathlib import Path

import gguf
import torch
import transformers
from safetensors.torch import save_file
from torch import Tensor, nn

GOLDEN = Path(__file__).parent / "golden"
RANK, ALPHA, HEAD_DEPTH = 2, 3, 8
SHARED = {"vocab_size": 344, "bos_token_id": 1, "eos_token_id": 2}
SIZES = SHARED | {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2}
SIZES |= {"num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": 64}
STRETCH = {"factor": 4.0, "original_max_position_embeddings": 16, "rope_theta": 50.0}
LLAMA3 = STRETCH | {"rope_type": "llama3", "low_freq_factor": 0.5, "high_freq_factor": 2.0}
CONFIGS = {
    "llama": transformers.LlamaConfig(**SIZES, tie_word_embeddings=True, rope_parameters=LLAMA3),
    "qwen2": transformers.Qwen2Config(**SIZES, rope_parameters=STRETCH | {"rope_type": "yarn"}),
    "gpt2": transformers.GPT2Config(**SHARED, n_embd=32, n_layer=2, n_head=4, n_positions=64),
}


def gguf_name(family: str, name: str) -> str | None:
    architecture = {each: number for number, each in gguf.MODEL_ARCH_NAMES.items()}[family]
    names = gguf.get_tensor_name_map(architecture, 2)
    found = names.get_name(name, [".weight"]) or names.get_name(name.removeprefix("transformer."))
    return None if found is None else str(found)


def in_gguf_order(family: str, name: str, rows: Tensor) -> Tensor:
    if family != "llama" or name.split(".")[2:3] not in (["attn_q"], ["attn_k"]):
        return rows
    return rows.reshape(-1, 2, HEAD_DEPTH // 2, rows.shape[1]).transpose(1, 2).reshape(rows.shape)


def add_adapter(layer: nn.Module, inputs: int, outputs: int) -> tuple[Tensor, Tensor]:
    a = (torch.randn(RANK, inputs) / 4).requires_grad_()
    b = (torch.randn(outputs, RANK) / 4).requires_grad_()
    layer.register_forward_hook(lambda _, x, y: y + x[0] @ a.T @ b.T * (ALPHA / RANK))
    return a, b


def expectations(family: str, model: nn.Module) -> dict[str, Tensor]:
    tokens = torch.randint(0, SHARED["vocab_size"], (2, 12))
    expected = {"tokens": tokens.int(), "logits": model(tokens).logits}
    factors = {}
    for path, layer in model.named_modules():
        if isinstance(layer, nn.Linear) and path != "lm_head":
            factors[gguf_name(family, path)] = add_adapter(layer, *layer.weight.T.shape)
        if isinstance(layer, transformers.pytorch_utils.Conv1D):
            factors[gguf_name(family, path)] = add_adapter(layer, *layer.weight.shape)
    expected["loss"] = model(tokens, labels=tokens).loss
    expected["loss"].backward()
    for name, (a, b) in factors.items():
        expected |= {f"{name}.a": a, f"{name}.a.gradient": a.grad}
        expected[f"{name}.b"] = in_gguf_order(family, str(name), b)
        expected[f"{name}.b.gradient"] = in_gguf_order(family, str(name), b.grad)
    return {name: each.detach().contiguous() for name, each in expected.items()}


def add_vocabulary(out: gguf.GGUFWriter) -> None:
    tokens = list(json.loads((GOLDEN / "llama" / "tokenizer.json").read_text())["model"]["vocab"])
    padding = SHARED["vocab_size"] - len(tokens)
    out.add_tokenizer_model("llama")
    out.add_token_list(tokens + [f"[{i}]" for i in range(padding)])
    out.add_token_scores([-float(i // 3) for i in range(SHARED["vocab_size"])])
    out.add_token_types([2, 3, 3] + [6] * 256 + [1] * (len(tokens) - 259) + [5] * padding)


def write_llama_gguf(model: nn.Module) -> None:
    out = gguf.GGUFWriter(GOLDEN / "llama.gguf", "llama")
    out.add_context_length(64)
    out.add_block_count(2)
    out.add_embedding_length(32)
    out.add_feed_forward_length(64)
    out.add_head_count(4)
    out.add_head_count_kv(2)
    out.add_layer_norm_rms_eps(1e-6)
    out.add_rope_freq_base(STRETCH["rope_theta"])
    add_vocabulary(out)
    unscaled = STRETCH["rope_theta"] ** -(torch.arange(0, HEAD_DEPTH, 2) / HEAD_DEPTH)
    out.add_tensor("rope_freqs.weight", (unscaled / model.model.rotary_emb.inv_freq).numpy())
    for path, weight in model.named_parameters():
        name = str(gguf_name("llama", path))
        values = in_gguf_order("llama", name, weight.detach())
        out.add_tensor(name, (values.half() if values.dim() == 2 else values).numpy())
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


def add_llama_cpp_tokens() -> None:
    both = json.loads((GOLDEN / "tokens.json").read_text())
    command = [f"{sys.prefix}/bin/llama-tokenize", "--ids", "--stdin", "--no-escape"]

    def tokens(text: str, flags: list[str]) -> object:
        given = [*command, "--model", str(GOLDEN / "llama.gguf"), *flags]
        run = subprocess.run(given, input=text.encode(), capture_output=True, check=True)
        return json.loads(run.stdout)

    both["tokens"]["llama.gguf"] = [
        [tokens(text, flags) for text in both["texts"]] for flags in (["--no-parse-special"], [])
    ]
    (GOLDEN / "tokens.json").write_text(json.dumps(both, separators=(",", ":")) + "\n")


def main() -> None:
    torch.manual_seed(0)
    for family, config in CONFIGS.items():
        model = transformers.AutoModelForCausalLM.from_config(config).eval()
        for weight in model.parameters():
            weight.data += torch.randn_like(weight) / 5
        # Halves keep the files small, and the reference computes with the same values in f32.
        model.to(torch.bfloat16 if family == "qwen2" else torch.float16)
        model.save_pretrained(
            GOLDEN / family, max_shard_size="40KB" if family == "llama" else "1MB"
        )
        model = model.from_pretrained(GOLDEN / family, dtype=torch.float32).eval()
        if family == "llama":
            write_llama_gguf(model)
        save_file(expectations(family, model), GOLDEN / f"{family}.safetensors")
    add_llama_cpp_tokens()


if __name__ == "__main__":
    main()
