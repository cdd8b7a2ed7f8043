#include "tests/lm/models.h"

namespace reel {
namespace {

class EachModel : public testing::TestWithParam<std::string> {
 protected:
  const lm::Model model = lm::load_model(golden_path(GetParam()));
  const TensorMap expected =
      load_tensors(golden_path(GetParam()).replace_extension(".safetensors"));
  const Tensor tokens = expected.at("tokens");

  lm::Adapter golden_adapter() const {
    lm::Adapter adapter{model.config().architecture, 3};
    for (const auto& [name, a] : expected) {
      const std::string layer = name.substr(0, name.size() - 2);
      if (name.ends_with(".a")) adapter.layers[layer] = {a, expected.at(layer + ".b")};
    }
    return adapter;
  }
};

TEST_P(EachModel, GivesTheLogitsOfTransformers) {
  EXPECT_TRUE(matches(model(tokens), expected.at("logits"), 1e-4));
  EXPECT_TRUE(model.trainable_parameters().empty());
}

TEST_P(EachModel, GivesTheirGradientsToAnAdapter) {
  const lm::Model adapted = model.with_adapter(golden_adapter());
  const auto step = compile([&](const Tensor& in) {
    const Tensor loss = adapted.loss(adapted.features(slice(in, 1, 0, -1)), slice(in, 1, 1));
    return std::pair(loss, backward(loss));
  });
  const auto [loss, gradients] = step(tokens);
  EXPECT_TRUE(matches(loss, expected.at("loss"), 1e-4));
  std::size_t factors = 0;
  for (const auto& [name, factor] : adapted.named_parameters()) {
    if (!factor.trainable()) continue;
    EXPECT_TRUE(matches(gradients[factor], expected.at(name + ".gradient"), 1e-4)) << name;
    ++factors;
  }
  EXPECT_EQ(factors, 2 * golden_adapter().layers.size());
}

TEST_P(EachModel, GivesTheSameLogitsFromACacheThatGrows) {
  const std::vector<lm::Token> all = tokens[0].to_vector<lm::Token>();
  const auto feed = [&](lm::Session& session, std::size_t count) {
    const std::vector<float> logits =
        session.feed(std::span(all).subspan(session.tokens().size(), count));
    return matches(tensor(logits), expected.at("logits")[0][std::ssize(session.tokens()) - 1],
                   1e-4);
  };
  lm::Session session(model, {.room = 7});
  for (const int count : {6, 1, 1, 3}) EXPECT_TRUE(feed(session, count)) << count;
  session.truncate(2);
  EXPECT_TRUE(feed(session, 1));
}

INSTANTIATE_TEST_SUITE_P(, EachModel, testing::Values("llama", "llama.gguf", "qwen2", "gpt2"),
                         [](const auto& each) {
                           return each.param == "llama.gguf" ? "gguf" : each.param;
                         });

TEST(Model, CachesABatchAndWritesOnlyItsNewRows) {
  const lm::Model model = lm::load_model(golden_path("qwen2"));
  const TensorMap expected = load_tensors(golden_path("qwen2.safetensors"));
  const lm::KeyValueCache cache(model.config(), 4096, /*batch=*/2);
  const auto step = compile([&](const Tensor& tokens) { return model.next_logits(tokens, cache); });
  const Profiler profiler;
  for (int i = 0; i < 3; ++i)
    EXPECT_TRUE(matches(step(slice(expected.at("tokens"), 1, i, i + 1)),
                        select(expected.at("logits"), 1, i), 1e-4));
  // A copy of any of the cache, or a score for each place in it, would take more.
  EXPECT_LT(profiler.profiles().at(0).arena_bytes, 4096 * 2 * 4 * sizeof(float));
  EXPECT_ERROR(model.next_logits(zeros({1, 1}, DType::kI32), cache), kShape, "batch other than 1");
}

TEST(Model, AttendsToALongCache) {
  const lm::Model model = lm::load_model(golden_path("llama"));
  const std::vector<lm::Token> tokens = randint(0, 340, {300}).to_vector<lm::Token>();
  lm::Config longer = model.config();
  longer.context = 300;
  const Tensor expected =
      lm::Model(longer, model.merged_weights())(tensor(tokens, {1, 300}))[0][-1];
  lm::Session session(model, {.context = 300});
  session.feed(std::span(tokens).first(299));
  EXPECT_TRUE(matches(tensor(session.feed(std::span(tokens).last(1))), expected, 1e-4));
}

TEST(Model, KeepsAnAdapterThroughItsFileAndThroughMerging) {
  const lm::Model base = lm::load_model(golden_path("llama"));
  const lm::Model model = base.with_lora({.rank = 3, .alpha = 5}, {"attn_q", "ffn_down"});
  const Tensor tokens = randint(0, 340, {1, 5});
  EXPECT_TRUE(matches(model(tokens), base(tokens), 1e-5));
  EXPECT_EQ(model.trainable_parameters().size(), 2 * 2 * 2);
  for (const Variable& factor : model.trainable_parameters())
    factor.assign(randn(factor.shape()) / 4);
  const Tensor expected = model(tokens);
  EXPECT_FALSE(matches(base(tokens), expected, 1e-2));

  lm::save_adapter(model.adapter(), temp_path("adapter.gguf"));
  const lm::Adapter adapter = lm::load_adapter(temp_path("adapter.gguf"));
  EXPECT_TRUE(matches(lm::load_model(golden_path("llama.gguf")).with_adapter(adapter)(tokens),
                      expected, 1e-4));
  EXPECT_TRUE(matches(lm::Model(model.config(), model.merged_weights())(tokens), expected, 1e-4));
  EXPECT_TRUE(matches(nn::clone(model)(tokens), expected));
}

TEST(Model, RunsOnQuantizedWeights) {
  const Tensor tokens = randint(0, 340, {2, 9});
  const lm::Model model = lm::load_model(
      changed_gguf([](Gguf& file) { quantize_matrices(file, Quantization::kQ8_0); }));
  const Tensor exact = lm::load_model(golden_path("llama.gguf"))(tokens);
  EXPECT_LT(values(sqrt(mean(square(model(tokens) - exact)) / mean(square(exact))))[0], 0.05);
}

TEST(Model, ScalesPositionsLinearlyInEitherForm) {
  const auto from_folder = changed_folder("qwen2", "config.json", [](nlohmann::json& config) {
    config.erase("rope_parameters");
    config["rope_theta"] = 16;
    config["rope_scaling"] = {{"type", "linear"}, {"factor", 2}};
  });
  const auto from_gguf = changed_gguf([](Gguf& file) {
    file.tensors.erase("rope_freqs.weight");
    file.metadata["llama.rope.freq_base"] = 16.0F;
    file.metadata["llama.rope.scaling.factor"] = 2.0F;
  });
  for (const std::filesystem::path& path : {from_folder, from_gguf})
    EXPECT_EQ(lm::load_model(path).config().rotary_frequencies,
              std::vector({0.5F, 0.25F, 0.125F, 0.0625F}));
}

}  // namespace
}  // namespace reel
