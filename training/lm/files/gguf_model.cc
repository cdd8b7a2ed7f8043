// A model and its vocabulary, from the metadata and the tensors of a GGUF file.

#include <algorithm>
#include <array>

#include "reel/core/base/files/file.h"
#include "reel/training/lm/files/readers.h"
#include "reel/training/lm/files/rotary.h"

namespace reel::internal {
namespace {

void read_gguf_rotary(const GgufSettings& settings, lm::Weights& weights, lm::Config& config) {
  if (const std::int64_t turned = settings.integer("rope.dimension_count", config.head_depth);
      turned != config.head_depth)
    refuse("its rotary positions turn ", turned, " of a head's ", config.head_depth,
           " elements, and Reel turns them all");
  const double base = settings.real("rope.freq_base", 10'000);
  start_rotary(config, base);
  // Llama 3's scaling comes as a factor for each pair.
  if (const auto stored = weights.extract("rope_freqs.weight")) {
    if (stored.mapped().shape() != Shape{config.head_depth / 2})
      refuse("rope_freqs.weight has shape ", stored.mapped().shape(), ", but a head has ",
             config.head_depth / 2, " pairs");
    const std::vector<float> factors = dequantize(stored.mapped()).to_vector<float>();
    for (std::int64_t pair = 0; pair < std::ssize(factors); ++pair)
      slow_pair(config, pair, factors[pair]);
  }
  const std::string scaling = settings.text("rope.scaling.type", "linear");
  const double factor = settings.real("rope.scaling.factor", settings.real("rope.scale_linear", 0));
  if (scaling == "yarn") {
    const double first_context =
        settings.real("rope.scaling.original_context_length", config.context);
    scale_as_yarn(config, base,
                  {factor, first_context, settings.real("rope.scaling.yarn_beta_slow", 1),
                   settings.real("rope.scaling.yarn_beta_fast", 32)});
  } else if (scaling != "linear" && scaling != "none") {
    refuse("Reel lacks the rotary scaling ", excerpt(scaling));
  } else if (scaling == "linear" && factor != 0) {
    scale_linearly(config, factor);
  }
  config.rotary_magnitude *= settings.real("rope.scaling.attn_factor", 1);
}

TokenKind gguf_token_kind(std::int64_t type) {
  using enum TokenKind;
  // GGUF counts from 1: normal, unknown, control, user-defined, unused and byte.
  constexpr std::array kKinds = {kOrdinary, kSpecial, kSpecial, kAdded, kUnused, kByte};
  if (type < 1 || type > std::ssize(kKinds)) refuse("GGUF has no token type ", type);
  return kKinds[type - 1];
}

// Returns whether such a model starts a text with a token, unless its file says otherwise.
bool read_gguf_splitting(const GgufSettings& settings, Vocabulary& vocabulary) {
  const std::string name = settings.text("pre");
  const bool is_llama3 = name == "llama3" || name == "llama-v3" || name == "llama-bpe";
  if (is_llama3) vocabulary.patterns = {kLlama3Words};
  if (name == "gpt-2") vocabulary.patterns = {kGpt2Words};
  if (name == "qwen2" || name == "deepseek-r1-qwen") vocabulary.patterns = {kQwen2Words};
  if (name == "smollm") vocabulary.patterns = {kEachDigit, kGpt2Words};
  if (vocabulary.patterns.empty())
    refuse("Reel lacks the pre-tokenizer ", excerpt(name),
           "; it has gpt-2, llama-bpe, qwen2 and smollm");
  vocabulary.keeps_whole_words = is_llama3;
  return is_llama3;
}

// Many files of chat models name only one of the tokens that end a turn or a text.
void add_stops_by_spelling(Vocabulary& vocabulary) {
  constexpr std::array<std::string_view, 6> kEndings = {
      "<|eot_id|>", "<|eom_id|>", "<|end_of_text|>", "<|im_end|>", "<|endoftext|>", "<|end|>"};
  for (const std::string_view ending : kEndings) {
    const auto token =
        std::ranges::find(vocabulary.spellings, ending) - vocabulary.spellings.begin();
    if (token < std::min(std::ssize(vocabulary.spellings), std::ssize(vocabulary.kinds)) &&
        vocabulary.kinds[token] == TokenKind::kSpecial)
      vocabulary.stops.push_back(token);
  }
}

}  // namespace

lm::Model model_of(const Gguf& file) {
  const GgufSettings general(file, "");
  if (general.text("general.type", "model") == "adapter")
    refuse("it is an adapter, and not a model");
  if (general.integer("split.count", 1) > 1)
    refuse(
        "it is one part of a split model; join the parts with llama.cpp's llama-gguf-split "
        "--merge");
  const std::string family = general.text("general.architecture");
  lm::Config config{architecture_named(family)};
  const GgufSettings settings(file, family + '.');
  if (settings.integer("expert_count", 0) > 0)
    refuse("it is a mixture of experts, which Reel's ", family, " lacks");
  const auto table = file.tensors.find("token_embd.weight");
  if (table == file.tensors.end()) refuse("the tensor \"token_embd.weight\" is missing");
  config.vocabulary = table->second.data.size(0);
  config.context = settings.integer("context_length");
  config.layers = settings.integer("block_count");
  config.width = settings.integer("embedding_length");
  config.feedforward = settings.integer("feed_forward_length");
  config.heads = settings.integer("attention.head_count");
  config.key_value_heads = settings.integer("attention.head_count_kv", config.heads);
  config.head_depth = settings.integer("attention.key_length",
                                       config.width / std::max<std::int64_t>(config.heads, 1));
  const bool is_gpt2 = config.architecture == lm::Architecture::kGpt2;
  config.norm_epsilon =
      settings.real(is_gpt2 ? "attention.layer_norm_epsilon" : "attention.layer_norm_rms_epsilon");
  check_sizes(config);
  if (settings.real("attention.scale", 0) != 0)
    refuse("it has its own attention.scale, which Reel lacks");
  if (settings.integer("attention.causal", 1) == 0)
    refuse("its attention is not causal, as Reel's is");
  if (const std::int64_t window = settings.integer("attention.sliding_window", 0);
      window > 0 && window < config.context)
    refuse("it has a sliding window of ", window, " tokens, which Reel lacks");
  lm::Weights weights = file.tensors;
  if (!is_gpt2) read_gguf_rotary(settings, weights, config);
  return {config, weights};
}

Vocabulary vocabulary_of(const Gguf& file) {
  const GgufSettings settings(file, "tokenizer.ggml.");
  const std::string family = settings.text("model");
  if (family != "llama" && family != "gpt2")
    refuse("Reel lacks the tokenizer ", excerpt(family), "; it has llama and gpt2");
  Vocabulary vocabulary{.is_byte_level = family == "gpt2"};
  settings.for_each("tokens", [&](const GgufValue& all, std::int64_t i) {
    vocabulary.spellings.push_back(all.text(i));
  });
  if (settings.has("token_type")) {
    settings.for_each("token_type", [&](const GgufValue& all, std::int64_t i) {
      vocabulary.kinds.push_back(gguf_token_kind(all.integer(i)));
    });
  } else {
    vocabulary.kinds.assign(vocabulary.spellings.size(), TokenKind::kOrdinary);
  }

  bool starts_with_token = true;
  if (vocabulary.is_byte_level) {
    starts_with_token = read_gguf_splitting(settings, vocabulary);
    settings.for_each("merges", [&](const GgufValue& all, std::int64_t i) {
      vocabulary.merges.push_back(split_merge(all.text(i)));
    });
  } else {
    settings.for_each("scores", [&](const GgufValue& all, std::int64_t i) {
      vocabulary.scores.push_back(static_cast<float>(all.real(i)));
    });
    if (settings.integer("add_space_prefix", 1) != 0) vocabulary.prefix = SpacePrefix::kEachPart;
  }

  // SentencePiece has usual numbers for its special tokens.
  const auto special = [&](const char* key, std::int64_t usual) -> std::optional<std::int64_t> {
    if (vocabulary.is_byte_level && !settings.has(key)) return std::nullopt;
    return settings.integer(key, usual);
  };
  if (!vocabulary.is_byte_level) vocabulary.unknown = special("unknown_token_id", 0);
  if (const auto first = special("bos_token_id", 1);
      first && settings.integer("add_bos_token", starts_with_token) != 0)
    vocabulary.before_text = {*first};
  if (const auto end = special("eos_token_id", 2)) vocabulary.stops = {*end};
  if (settings.integer("add_eos_token", 0) != 0) vocabulary.after_text = vocabulary.stops;
  for (const char* key : {"eot_token_id", "eom_token_id"}) {
    if (settings.has(key)) vocabulary.stops.push_back(settings.integer(key));
  }
  add_stops_by_spelling(vocabulary);
  return vocabulary;
}

}  // namespace reel::internal
