// GGUF files, with the models, vocabularies and adapters in them, and "tokenizer.json".

#include <array>
#include <cstring>
#include <sstream>

#include "reel/lm.h"
#include "reel/training/lm/files/readers.h"
#include "tests/fuzz/targets.h"

namespace reel::fuzz {
namespace {

namespace fs = std::filesystem;
using Texts = std::vector<std::string>;
using internal::Json;

constexpr const char* kGolden = "tests/lm/golden/";

void exercise(const lm::Tokenizer& tokenizer, const std::string& more) {
  const std::string text =
      " It's 2024,  caf\u00e9e\u0301 <s>\n\xFF" + more.substr(more.size() / 2, 200);
  for (const bool special : {false, true})
    lm::TextStream().add(tokenizer.decode(tokenizer.encode(text, {.parse_special = special})));
}

// A model with one narrow block, so that most of the file is its header.
Gguf tiny_model(const std::string& family, Quantization format) {
  const bool is_gpt2 = family == "gpt2";
  Gguf file{
      {{"general.architecture", family},
       {"tokenizer.ggml.model", family == "llama" ? "llama" : "gpt2"},
       {"tokenizer.ggml.pre", "qwen2"},
       {"tokenizer.ggml.tokens", Texts{"<u>", "<s>", "<0x41>", "a", "t", "at"}},
       {"tokenizer.ggml.token_type", std::vector{2, 3, 6, 1, 1, 1}},
       {"tokenizer.ggml.scores", std::vector<float>(6)},
       {"tokenizer.ggml.merges", Texts{"a t"}},
       {"tokenizer.ggml.unknown_token_id", 0U},
       {family + ".rope.scaling.type", family == "qwen2" ? "yarn" : "linear"},
       {family + ".rope.scaling.factor", 2.0F},
       {family + (is_gpt2 ? ".attention.layer_norm_epsilon" : ".attention.layer_norm_rms_epsilon"),
        1e-5F}}};
  for (const auto& [key, size] : {std::pair(".context_length", 4U),
                                  {".block_count", 1U},
                                  {".embedding_length", 32U},
                                  {".feed_forward_length", 32U},
                                  {".attention.head_count", 2U}})
    file.metadata[family + key] = size;
  const auto add = [&](const std::string& name, std::int64_t rows) {
    file.tensors[name + ".weight"] =
        rows > 0 ? quantize(ones({rows, 32}), format) : StoredTensor{ones({32})};
    if (is_gpt2 && !name.ends_with("embd"))
      file.tensors[name + ".bias"] = {ones({rows > 0 ? rows : 32})};
  };
  add("token_embd", 6);
  for (const char* name : {"output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"}) add(name, 0);
  for (const char* name : {"blk.0.attn_output", "blk.0.ffn_up", "blk.0.ffn_down"}) add(name, 32);
  if (is_gpt2) {
    add("position_embd", 4);
    add("blk.0.attn_qkv", 96);
  } else {
    for (const char* name : {"blk.0.attn_q", "blk.0.attn_k", "blk.0.attn_v", "blk.0.ffn_gate"})
      add(name, 32);
  }
  return file;
}

Texts gguf_seeds() {
  Texts seeds = {data::read_bytes(std::string(kGolden) + "blocks.gguf")};
  for (const char* family : {"llama", "qwen2", "gpt2"})
    seeds.push_back(saved(
        [&](const fs::path& path) { save_gguf(tiny_model(family, Quantization::kQ4_0), path); }));
  const lm::Model model = internal::model_of(tiny_model("llama", Quantization::kQ8_0));
  seeds.push_back(saved([&](const fs::path& path) {
    lm::save_adapter(model.with_lora({.rank = 1}).adapter(), path);
  }));
  return seeds;
}

// From a stream the tensors are copied, so that ASan sees a read past the end of one.
void parse_gguf(const std::string& input) {
  std::istringstream stream(input);
  const Gguf file = internal::read_gguf(stream, Device::cpu());
  if (file.metadata.contains("adapter.type")) {
    static const lm::Model base = internal::model_of(tiny_model("llama", Quantization::kQ8_0));
    base.with_adapter(internal::adapter_of(file))(zeros({1, 1}, DType::kI32));
  } else if (file.metadata.contains("tokenizer.ggml.model")) {
    const lm::Tokenizer tokenizer(internal::vocabulary_of(file));
    internal::model_of(file)(zeros({1, 2}, DType::kI32));
    exercise(tokenizer, input);
  } else {
    for (const auto& [name, tensor] : load_gguf(file_with(input)).tensors) dequantize(tensor);
  }
}

// Puts an awkward number somewhere in the header.
std::string mutate_gguf(const std::string& input, Random& random) {
  std::string changed = input;
  const std::size_t width = random() % 2 == 0 ? 4 : 8;
  if (input.size() <= width) return changed;
  char* place = &changed[random() % std::min<std::size_t>(input.size() - width, 1600)];
  std::int64_t number = 0;
  std::memcpy(&number, place, width);
  number = awkward_integer(number, random);
  std::memcpy(place, &number, width);
  return changed;
}

// Replaces a value, at any depth, by another of the document's or by an awkward one.
std::string mutate_tokenizer(const std::string& input, Random& random) {
  Json json = Json::parse(input, nullptr, /*allow_exceptions=*/false);
  if (json.is_discarded()) return input;
  const auto any_value = [&]() -> Json& {
    Json* value = &json;
    while (value->is_structured() && !value->empty() && (value == &json || random() % 6 != 0))
      value = &*std::next(value->begin(), static_cast<std::ptrdiff_t>(random() % value->size()));
    return *value;
  };
  const std::array<Json, 6> values = {any_value(),       any_value(), awkward_integer(0, random),
                                      random() % 2 == 0, nullptr,     ""};
  any_value() = values[random() % values.size()];
  return json.dump();
}

}  // namespace

Target gguf_target() { return {"gguf", gguf_seeds, parse_gguf, mutate_gguf}; }

Target tokenizer_target() {
  const auto seeds = [] {
    Texts all;
    for (const char* kind : {"gpt2", "qwen2", "llama3", "smollm", "llama", "metaspace"})
      all.push_back(data::read_bytes(fs::path(kGolden) / kind / "tokenizer.json"));
    return all;
  };
  // What is not JSON is a text for a sound tokenizer.
  const auto parse = [](const std::string& input) {
    if (input.starts_with('{'))
      return exercise(lm::Tokenizer(internal::vocabulary_of(internal::parse_json(input))), input);
    static const std::array sound = {lm::load_tokenizer(fs::path(kGolden) / "qwen2"),
                                     lm::load_tokenizer(fs::path(kGolden) / "llama.gguf")};
    for (const lm::Tokenizer& tokenizer : sound)
      tokenizer.decode(tokenizer.encode(input, {.parse_special = input.size() % 2 == 0}));
  };
  return {"tokenizer", seeds, parse, mutate_tokenizer};
}

}  // namespace reel::fuzz
