// A model from a Hugging Face folder. Its weights get the names and the order that GGUF has, so an
// adapter suits the model in either form.

#include <algorithm>
#include <array>
#include <string_view>

#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>

#include "reel/core/base/files/file.h"
#include "reel/core/io/safetensors.h"
#include "reel/core/ops.h"
#include "reel/training/lm/files/readers.h"
#include "reel/training/lm/files/rotary.h"

namespace reel::internal {
namespace {

using lm::Architecture;

void read_folder_rotary(const JsonSettings& settings, lm::Config& config) {
  static const Json& none = *new Json(Json::object());
  const Json* given = settings.find("rope_scaling");
  if (given == nullptr) given = settings.find("rope_parameters");
  const JsonSettings rotary(given != nullptr ? *given : none, "the rotary settings");
  for (const JsonSettings* each : {&settings, &rotary}) each->expect("partial_rotary_factor", 1);
  const double base = rotary.real("rope_theta", settings.real("rope_theta", 10'000));
  start_rotary(config, base);
  const std::string scaling = rotary.text("rope_type", rotary.text("type", "default").c_str());
  if (scaling == "default") return;
  if (scaling != "linear" && scaling != "llama3" && scaling != "yarn")
    refuse("Reel lacks the rotary scaling ", excerpt(scaling));
  const double factor = rotary.real("factor");
  const double first_context = rotary.real("original_max_position_embeddings", config.context);
  if (scaling == "linear") return scale_linearly(config, factor);
  if (scaling == "llama3")
    return scale_as_llama3(config, {factor, first_context, rotary.real("low_freq_factor"),
                                    rotary.real("high_freq_factor")});
  rotary.expect("truncate", true);
  rotary.expect("mscale_all_dim", 0);
  scale_as_yarn(config, base,
                {factor, first_context, rotary.real("beta_slow", 1), rotary.real("beta_fast", 32)});
  config.rotary_magnitude = rotary.real("attention_factor", config.rotary_magnitude);
  // Qwen's instructions add the scaling, and leave the stated context as it was.
  config.context =
      std::max(config.context, static_cast<std::int64_t>(std::min(factor * first_context, 0x1p24)));
}

void read_gpt2_sizes(const JsonSettings& settings, lm::Config& config) {
  if (settings.text("activation_function", "") != "gelu_pytorch_tanh")
    settings.expect("activation_function", "gelu_new");
  settings.expect("scale_attn_weights", true);
  settings.expect("scale_attn_by_inverse_layer_idx", false);
  config.context = settings.integer("n_positions");
  config.layers = settings.integer("n_layer");
  config.width = settings.integer("n_embd");
  config.feedforward =
      settings.integer("n_inner", 4 * std::clamp<std::int64_t>(config.width, 0, 1 << 30));
  config.heads = config.key_value_heads = settings.integer("n_head");
  config.norm_epsilon = settings.real("layer_norm_epsilon", 1e-5);
}

void read_llama_sizes(const JsonSettings& settings, lm::Config& config) {
  settings.expect("hidden_act", "silu");
  settings.expect("use_sliding_window", false);
  if (const Json* types = settings.find("layer_types")) {
    for (const Json& type : as_array(*types, "layer_types")) {
      if (type != "full_attention") refuse("Reel lacks layers of the type ", excerpt(type));
    }
  }
  config.context = settings.integer("max_position_embeddings");
  config.layers = settings.integer("num_hidden_layers");
  config.width = settings.integer("hidden_size");
  config.feedforward = settings.integer("intermediate_size");
  config.heads = settings.integer("num_attention_heads");
  config.key_value_heads = settings.integer("num_key_value_heads", config.heads);
  config.norm_epsilon = settings.real("rms_norm_eps", 1e-6);
}

lm::Config read_config(const JsonSettings& settings) {
  lm::Config config{architecture_named(settings.text("model_type"))};
  if (settings.find("quantization_config") != nullptr)
    refuse(
        "it has a quantization_config, and the only quantised weights that Reel reads are GGUF's");
  const bool is_gpt2 = config.architecture == Architecture::kGpt2;
  config.vocabulary = settings.integer("vocab_size");
  is_gpt2 ? read_gpt2_sizes(settings, config) : read_llama_sizes(settings, config);
  config.head_depth =
      settings.integer("head_dim", config.width / std::max<std::int64_t>(config.heads, 1));
  check_sizes(config);
  if (!is_gpt2) read_folder_rotary(settings, config);
  return config;
}

std::string gguf_name(std::string_view name) {
  name = absl::StripPrefix(absl::StripPrefix(name, "model."), "transformer.");
  const std::string block =
      absl::ConsumePrefix(&name, "layers.") || absl::ConsumePrefix(&name, "h.") ? "blk." : "";
  if (name == "norm.weight") return "output_norm.weight";
  return block + absl::StrReplaceAll(name, {{"embed_tokens", "token_embd"},
                                            {"lm_head", "output"},
                                            {"input_layernorm", "attn_norm"},
                                            {"post_attention_layernorm", "ffn_norm"},
                                            {"self_attn.q_proj", "attn_q"},
                                            {"self_attn.k_proj", "attn_k"},
                                            {"self_attn.v_proj", "attn_v"},
                                            {"self_attn.o_proj", "attn_output"},
                                            {"mlp.gate_proj", "ffn_gate"},
                                            {"mlp.up_proj", "ffn_up"},
                                            {"mlp.down_proj", "ffn_down"},
                                            {"wte", "token_embd"},
                                            {"wpe", "position_embd"},
                                            {"ln_f", "output_norm"},
                                            {"ln_1", "attn_norm"},
                                            {"ln_2", "ffn_norm"},
                                            {"attn.c_attn", "attn_qkv"},
                                            {"attn.c_proj", "attn_output"},
                                            {"mlp.c_fc", "ffn_up"},
                                            {"mlp.c_proj", "ffn_down"}});
}

// Older files also hold masks and frequencies, which follow from the settings.
bool is_derived(std::string_view name) {
  return std::ranges::any_of(std::array{".attn.bias", ".attn.masked_bias", "rotary_emb.inv_freq"},
                             [&](const char* ending) { return name.ends_with(ending); });
}

// A tensor of the wrong shape is left for the model to refuse.
Tensor in_gguf_order(const lm::Config& config, std::string_view name, const Tensor& x) {
  if (config.architecture == Architecture::kGpt2)
    return name.starts_with("blk.") && x.rank() == 2 ? transpose(x) : x;
  // Rotary positions pair the two halves of a head here, and neighbours in GGUF's Llama.
  const bool is_rotated =
      absl::StrContains(name, ".attn_q.") || absl::StrContains(name, ".attn_k.");
  if (config.architecture != Architecture::kLlama || !is_rotated || x.rank() == 0 ||
      x.size() == 0 || x.size(0) % config.head_depth != 0)
    return x;
  const Shape halves = {x.size(0) / config.head_depth, 2, config.head_depth / 2,
                        x.size() / x.size(0)};
  return reshape(swapaxes(reshape(x, halves), 1, 2), x.shape());
}

}  // namespace

lm::Model read_model_folder(const std::filesystem::path& folder) {
  const std::filesystem::path config_file = folder / "config.json";
  const Json json = read_json_file(config_file, kLongestSettings);
  const lm::Config config = in_file(config_file, [&] { return read_config({json, "the file"}); });
  const auto has = [&](const char* name) { return std::filesystem::exists(folder / name); };
  if (!has("model.safetensors") && !has("model.safetensors.index.json"))
    fail_file(folder, "it has neither model.safetensors nor model.safetensors.index.json");
  const TensorMap tensors = load_tensors(folder);
  return in_file(folder, [&] {
    lm::Weights weights;
    for (const auto& [original, tensor] : tensors) {
      if (is_derived(original)) continue;
      const std::string name = gguf_name(original);
      if (!weights.try_emplace(name, StoredTensor{in_gguf_order(config, name, tensor)}).second)
        refuse("the tensor ", excerpt(original), " is there under two names");
    }
    const bool is_tied =
        JsonSettings(json, "the file")
            .flag("tie_word_embeddings", config.architecture == Architecture::kGpt2);
    if (!is_tied && !weights.contains("output.weight"))
      refuse("the tensor \"lm_head.weight\" is missing, and the head is not tied");
    return lm::Model(config, weights);
  });
}

}  // namespace reel::internal
