#include "names.h"

namespace reel::api {
namespace {

void use_quantization() {
  using enum Quantization;
  for (const Quantization format :
       {kQ4_0, kQ4_1, kQ5_0, kQ5_1, kQ8_0, kQ2_K, kQ3_K, kQ4_K, kQ5_K, kQ6_K})
    CHECK(printed(format).starts_with('Q'));
  const StoredTensor weight = quantize(ones({2, 32}), kQ4_0);
  CHECK(weight.format == kQ4_0 && is_shaped(weight.data, {2, 18}) &&
        weight.shape() == Shape{2, 32});
  CHECK(totals(dequantize(weight), 64) && totals(take_rows(weight, tensor({1})), 32));
  const Tensor x = ones({1, 32});
  CHECK(totals(linear(x, weight, {}, {.round_activations = false}), 64));
  CHECK(totals(linear_cross_entropy(x, weight, tensor({0}),
                                    {.ignore_index = 1, .reduction = Reduction::kSum}),
               std::log(2)));

  const nn::StoredWeight stored(weight);
  CHECK(stored.format() == kQ4_0 && stored.shape() == weight.shape() &&
        !stored.variable().trainable());
  struct Holder : nn::Module {
    explicit Holder(const nn::StoredWeight& given) { register_weight("weight", given); }
  };
  CHECK(Holder(stored).buffers().size() == 1);
  const nn::LoRA layer(nn::Linear(stored), {.rank = 2, .alpha = 4, .dropout = 0});
  CHECK(totals(layer(x), 64) && totals(layer.merged()(x), 64) && totals(layer.base()(x), 64));
  CHECK(totals(nn::LoRA(layer.base(), layer.a(), layer.b())(x), 64));
}

// A Llama of one narrow block, all of whose weights are 1.
void write_model(const std::filesystem::path& path) {
  Gguf file;
  file.metadata = {
      {"general.architecture", std::string("llama")},
      {"llama.attention.layer_norm_rms_epsilon", 1e-5F},
      {"tokenizer.ggml.model", "llama"},
      {"tokenizer.ggml.tokens", std::vector<std::string>{"a", "<s>", "</s>", "\u2581"}},
      {"tokenizer.ggml.token_type", std::vector{1, 3, 3, 1}},
      {"tokenizer.ggml.scores", std::vector<float>(4)}};
  for (const char* key : {"embedding_length", "feed_forward_length"})
    file.metadata[std::string("llama.") + key] = 4U;
  for (const char* key : {"block_count", "attention.head_count"})
    file.metadata[std::string("llama.") + key] = 1U;
  file.metadata["llama.context_length"] = 16U;
  for (const std::string name :
       {"attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"})
    file.tensors["blk.0." + name + ".weight"] = {ones({4, 4})};
  for (const std::string name : {"output", "blk.0.attn", "blk.0.ffn"})
    file.tensors[name + "_norm.weight"] = {ones({4})};
  file.tensors["token_embd.weight"] = {ones({4, 4})};
  save_gguf(file, path);
  const GgufValue types = load_gguf(path).metadata.at("tokenizer.ggml.token_type");
  CHECK(types.is_array() && types.type() == GgufType::kI32 && types.size() == 4);
  CHECK(types.integer(1) == 3 && types.real(0) == 1 &&
        file.metadata["tokenizer.ggml.model"].text() == "llama");
}

void use_generation(const lm::Model& model, const lm::Tokenizer& tokenizer) {
  const std::vector<lm::Token> tokens =
      tokenizer.encode("a", {.add_special = true, .parse_special = false, .continues = false});
  CHECK(tokens == std::vector{1, 3, 0} && tokenizer.size() == 4 && tokenizer.decode(tokens) == "a");
  lm::TextStream stream;
  CHECK(stream.add("a") == "a" && stream.finish().empty());

  const lm::SamplingOptions sampling{.allow = [](auto, lm::Token token) { return token == 0; },
                                     .repetition_penalty = 1.1,
                                     .repetition_window = 8,
                                     .temperature = 0.5,
                                     .top_k = 2,
                                     .top_p = 0.9,
                                     .min_p = 0.1,
                                     .seed = 1};
  lm::Session session(model, {.room = 8, .context = 12});
  CHECK(lm::Sampler(sampling)(session.feed(tokens)) == 0 && session.context() == 12);
  session.truncate(1);
  CHECK(session.tokens().size() == 1 && lm::generate(session, tokenizer, "a").prompt_tokens == 3);
  const lm::Generation made = lm::generate(
      model, tokenizer, "a",
      {.max_tokens = 2, .sampling = sampling, .parse_special = true, .on_text = [](auto) {
         return true;
       }});
  CHECK(made.text == "aa" && made.tokens.size() == 2 && made.reason == lm::StopReason::kMaxTokens);

  const lm::KeyValueCache cache(model.config(), 8);
  CHECK(is_shaped(model.next_logits(tensor(tokens, {1, 3}), cache), {1, 4}));
  CHECK(totals(cache.length(), 3) && cache.room() == 8 && cache.layers().size() == 1);
}

void use_adapters(const lm::Model& base) {
  const lm::Model model = base.with_lora({.rank = 1}, {"attn_q"});
  const Tensor tokens = zeros({1, 2}, DType::kI32);
  CHECK(totals(model.loss(model.features(tokens), tokens), std::log(4)));
  CHECK(totals(model(tokens) - model.logits(model.features(tokens)), 0));
  lm::save_adapter(model.adapter(), scratch("adapter.gguf"));
  const lm::Model merged(
      base.config(), base.with_adapter(lm::load_adapter(scratch("adapter.gguf"))).merged_weights());
  CHECK(totals(merged(tokens) - base(tokens), 0));
}

}  // namespace

void use_language_names() {
  use_quantization();
  const std::filesystem::path path = scratch("model.gguf");
  write_model(path);
  const lm::Pretrained both = lm::load(path);
  use_generation(both.model, both.tokenizer);
  use_adapters(lm::load_model(path));
  CHECK(lm::load_tokenizer(path).size() == 4);
}

}  // namespace reel::api
