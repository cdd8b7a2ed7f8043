// Models, tokenizers and adapters that are damaged, or that ask for what Reel lacks.

#include "tests/lm/models.h"

namespace reel {
namespace {

using Json = nlohmann::json;

void load_with(const std::string& key, const GgufValue& value) {
  lm::load(changed_gguf([&](Gguf& file) { file.metadata[key] = value; }));
}

void load_with(const char* folder, const char* file, const std::string& place, const Json& value) {
  lm::load(
      changed_folder(folder, file, [&](Json& json) { json[Json::json_pointer(place)] = value; }));
}

TEST(GgufModel, NamesWhatReelLacks) {
  EXPECT_ERROR(load_with("general.architecture", "mamba"), kFile,
               "changed.gguf: ", "architecture \"mamba\"");
  EXPECT_ERROR(load_with("llama.expert_count", 8U), kFile, "mixture of experts");
  EXPECT_ERROR(load_with("llama.rope.scaling.type", "longrope"), kFile, "\"longrope\"");
  EXPECT_ERROR(load_with("llama.rope.dimension_count", 4U), kFile, "turn 4 of a head's 8");
  EXPECT_ERROR(load_with("llama.attention.sliding_window", 4U), kFile, "sliding window of 4");
  EXPECT_ERROR(load_with("llama.attention.causal", false), kFile, "not causal");
  EXPECT_ERROR(load_with("split.count", 2U), kFile, "split model");
  EXPECT_ERROR(load_with("tokenizer.ggml.model", "bert"), kFile, "tokenizer \"bert\"");
  EXPECT_ERROR(load_with("tokenizer.ggml.model", "gpt2"), kFile,
               "lacks the key tokenizer.ggml.pre");
  EXPECT_ERROR(lm::load(changed_gguf([](Gguf& file) {
                 file.metadata["tokenizer.ggml.model"] = "gpt2";
                 file.metadata["tokenizer.ggml.pre"] = "falcon";
               })),
               kFile, "pre-tokenizer \"falcon\"");
}

TEST(GgufModel, NamesWhatDisagreesWithItsSettings) {
  EXPECT_ERROR(load_with("llama.block_count", 4'000'000'000U), kFile, "layers is 4000000000");
  EXPECT_ERROR(load_with("llama.block_count", 3U), kFile, "\"blk.2.attn_norm.weight\" is missing");
  EXPECT_ERROR(load_with("llama.block_count", 1U), kFile, "\"blk.1.", "is no part");
  EXPECT_ERROR(load_with("llama.block_count", "2"), kFile, "llama.block_count",
               "expected a number");
  EXPECT_ERROR(load_with("llama.feed_forward_length", 65U), kFile, "blk.0.ffn_gate.weight",
               "[64,32]", "[65,32]");
  EXPECT_ERROR(load_with("llama.attention.head_count", 0U), kFile, "heads is 0");
  EXPECT_ERROR(load_with("llama.attention.head_count_kv", 3U), kFile, "4 heads cannot share 3");
  EXPECT_ERROR(load_with("llama.rope.freq_base", kNan), kFile, "rotary base is nan");
  EXPECT_ERROR(load_with("tokenizer.ggml.bos_token_id", 344U), kFile, "special token 344");
  EXPECT_ERROR(load_with("tokenizer.ggml.scores", std::vector{1.0F}), kFile,
               "344 tokens, and 1 scores");
}

TEST(FolderModel, NamesWhatReelLacksOrWhatDisagrees) {
  const auto with = [](const std::string& place, const Json& value) {
    load_with("qwen2", "config.json", place, value);
  };
  EXPECT_ERROR(with("/model_type", "qwen3"), kFile, "config.json: ", "\"qwen3\"");
  EXPECT_ERROR(with("/hidden_act", "gelu"), kFile, "\"hidden_act\" is \"gelu\"");
  EXPECT_ERROR(with("/use_sliding_window", true), kFile, "use_sliding_window");
  EXPECT_ERROR(with("/rope_parameters/rope_type", "dynamic"), kFile, "\"dynamic\"");
  EXPECT_ERROR(with("/quantization_config/bits", 4), kFile, "quantization_config");
  EXPECT_ERROR(with("/hidden_size", nullptr), kFile, "lacks \"hidden_size\"");
  EXPECT_ERROR(with("/vocab_size", 400), kFile, "[344,32]", "[400,32]");
  EXPECT_ERROR(load_with("llama", "config.json", "/tie_word_embeddings", false), kFile,
               "lm_head.weight");
  EXPECT_ERROR(with("/layer_types/1", "sliding_attention"), kFile, "\"sliding_attention\"");
  EXPECT_ERROR(lm::load(golden_path("gpt2/model.safetensors")), kFile, "give its folder");
  EXPECT_ERROR(lm::load(golden_path("smollm")), kFile, "config.json");
}

TEST(TokenizerJson, NamesWhatReelLacksOrWhatDisagrees) {
  const auto with = [](const std::string& place, const Json& value) {
    load_with("qwen2", "tokenizer.json", place, value);
  };
  EXPECT_ERROR(with("/model/type", "Unigram"), kFile, "tokenizer.json: ", "\"Unigram\"");
  EXPECT_ERROR(with("/normalizer/type", "NFKC"), kFile, "normalizer \"NFKC\"");
  EXPECT_ERROR(with("/pre_tokenizer/pretokenizers/0/type", "Whitespace"), kFile,
               "pre_tokenizer \"Whitespace\"");
  EXPECT_ERROR(with("/pre_tokenizer/pretokenizers/0/pattern/Regex", "(a+)+$"), kFile,
               "not by \"(a+)+$\"");
  EXPECT_ERROR(with("/added_tokens/0/lstrip", true), kFile, "lstrip");
  EXPECT_ERROR(with("/model/vocab/zebra", 1LL << 40), kFile, "1099511627776");
  EXPECT_ERROR(with("/model/vocab/zebra", 7), kFile, "two tokens have the number 7");
  EXPECT_ERROR(with("/model/vocab/zebra", 500), kFile, "501 tokens, and its model only 344");
  EXPECT_ERROR(with("/model/merges/0", "no such"), kFile, "\"no\", which is no token");
}

TEST(Adapter, MustSuitItsModel) {
  const lm::Model model = lm::load_model(golden_path("llama"));
  const lm::Adapter sound = model.with_lora().adapter();
  EXPECT_ERROR(lm::load_model(golden_path("qwen2")).with_adapter(sound), kInvalidArgument,
               "for a llama model");
  lm::Adapter adapter = sound;
  adapter.layers["blk.0.attn_q"].a = ones({8, 31});
  EXPECT_ERROR(model.with_adapter(adapter), kShape, "blk.0.attn_q", "[8,31]");
  adapter = sound;
  adapter.layers["blk.2.attn_q"] = sound.layers.at("blk.0.attn_q");
  EXPECT_ERROR(model.with_adapter(adapter), kInvalidArgument, "\"blk.2.attn_q\"");
  EXPECT_ERROR(model.with_lora({}, {"q_proj"}), kInvalidArgument, "\"q_proj\"", "attn_q");

  const std::filesystem::path path = temp_path("adapter.gguf");
  lm::save_adapter(sound, path);
  EXPECT_ERROR(lm::load(path), kFile, "an adapter, and not a model");
  EXPECT_ERROR(lm::load_adapter(golden_path("llama.gguf")), kFile, "not a LoRA adapter");
  Gguf file = load_gguf(path);
  file.tensors.erase("blk.1.ffn_up.weight.lora_b");
  save_gguf(file, path);
  EXPECT_ERROR(lm::load_adapter(path), kFile, "\"blk.1.ffn_up\" has only one");
}

}  // namespace
}  // namespace reel
