"""Trains a small tokenizer of each kind, and writes it with the tokens of some awkward texts."""

import json
import random
from pathlib import Path

from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, processors, trainers

GOLDEN = Path(__file__).parent / "golden"
SIZE = 340
LLAMA3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}|"
    r" ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
PIECES = ["the", "then", "there", "Hello", "it's", "WE'LL", " ", " ", " ", "  ", "\n", "\r\n", "\t"]
PIECES += ["12", "2024", "!?", ".", "caf\u00e9", "cafe\u0301", "\u6c34", "\U0001f999", "\u180e"]
PIECES += ["a\u0323\u0307", "a\u0307\u0323", "\u1112\u1161\u11ab", "\u00a0", "\u2581", "aaaaa"]


def random_texts(count: int, seed: int, pieces: list[str]) -> list[str]:
    draws = random.Random(seed)
    return ["".join(draws.choices(pieces, k=draws.randrange(12))) for _ in range(count)]


def byte_level(*steps: pre_tokenizers.PreTokenizer, ignore_merges: bool = False) -> Tokenizer:
    tokenizer = Tokenizer(models.BPE(ignore_merges=ignore_merges))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(list(steps))
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=SIZE, initial_alphabet=alphabet, special_tokens=["<unk>", "<s>", "</s>"]
    )
    tokenizer.train_from_iterator(random_texts(500, 0, PIECES), trainer)
    return tokenizer


def split_by(pattern: str) -> list[pre_tokenizers.PreTokenizer]:
    as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    return [pre_tokenizers.Split(Regex(pattern), "isolated"), as_bytes]


def sentence_piece() -> Tokenizer:
    learner = Tokenizer(models.BPE())
    learner.pre_tokenizer = pre_tokenizers.Metaspace()
    trainer = trainers.BpeTrainer(vocab_size=SIZE - 259)
    learner.train_from_iterator(random_texts(500, 0, PIECES[:18]), trainer)
    learnt = json.loads(learner.to_str())["model"]
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), *learnt["vocab"]]
    numbers = {token: number for number, token in enumerate(tokens)}
    merges = [tuple(pair) for pair in learnt["merges"]]
    tokenizer = Tokenizer(models.BPE(numbers, merges, unk_token="<unk>", byte_fallback=True))
    tokenizer.add_special_tokens(tokens[:3])
    return tokenizer


def all_kinds() -> dict[str, Tokenizer]:
    plain = pre_tokenizers.ByteLevel(add_prefix_space=False)
    kinds = {
        "gpt2": byte_level(plain),
        "qwen2": byte_level(*split_by(LLAMA3.replace("{1,3}", ""))),
        "llama3": byte_level(*split_by(LLAMA3), ignore_merges=True),
        "smollm": byte_level(pre_tokenizers.Digits(individual_digits=True), plain),
        "llama": sentence_piece(),
        "metaspace": sentence_piece(),
    }
    kinds["qwen2"].normalizer = normalizers.NFC()
    kinds["qwen2"].add_tokens(["<tool>", "<tool>s"])
    marks = [normalizers.Prepend("\u2581"), normalizers.Replace(" ", "\u2581")]
    kinds["llama"].normalizer = normalizers.Sequence(marks)
    kinds["metaspace"].pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    for name in ("llama3", "llama", "metaspace"):
        kinds[name].post_processor = processors.TemplateProcessing("<s> $A", None, [("<s>", 1)])
    return kinds


def main() -> None:
    texts = random_texts(60, 1, [*PIECES, "</s>", "<tool>", "s"])
    expected = {}
    for name, tokenizer in all_kinds().items():
        (GOLDEN / name).mkdir(exist_ok=True)
        tokenizer.save(str(GOLDEN / name / "tokenizer.json"), pretty=False)
        with_special = [tokenizer.encode(text).ids for text in texts]
        tokenizer.encode_special_tokens = True
        expected[name] = [[tokenizer.encode(text).ids for text in texts], with_special]
    both = {"texts": texts, "tokens": expected}
    (GOLDEN / "tokens.json").write_text(json.dumps(both, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
