// What programs become, so that a lost optimisation fails without any timing.

#include "reel/graph/plan/plan.h"

#include <map>
#include <random>
#include <set>

#include "reel/graph/passes/passes.h"
#include "reel/graph/plan/memory_planner.h"
#include "tests/support.h"

namespace reel {
namespace {

using Names = std::multiset<std::string_view>;

// The last op of each kernel.
Names kernels_of(const Graph& graph) {
  Names names;
  for (const internal::Step& step : make_plan(optimize(internal::data_of(graph))).steps)
    names.insert(step.op->name);
  return names;
}

Names kernels_of(Tensor (*f)(const Tensor&)) { return kernels_of(trace(f, {{"x", {8, 8}}})); }

Names kernels_of_step(const auto& model, const optim::Optimizer& optimizer, int batch) {
  const Trainer trainer(model, data::sample_loss, optimizer);
  trainer.train_step(data::synthetic_samples(batch));
  return kernels_of(trainer.graph());
}

nn::Sequential make_mlp() { return {nn::Linear(96, 32), nn::Relu(), nn::Linear(32, 20)}; }

TEST(Plan, AChainAndTheReductionThatEndsItAreOneKernel) {
  EXPECT_EQ(kernels_of([](const Tensor& x) { return where(x > 0, tanh(x) * x, exp(x) - 1); }),
            Names{"where"});
  EXPECT_EQ(kernels_of([](const Tensor& x) { return sum(square(x - transpose(x)), 1); }),
            Names{"sum"});
}

TEST(Plan, DeadRepeatedAndConstantWorkIsDropped) {
  const auto f = [](const Tensor& x) {
    softmax(x * 3);
    return softmax(x) * softmax(x) + matmul(ones({8, 8}), ones({8, 8}));
  };
  EXPECT_EQ(kernels_of(f), (Names{"softmax", "add"}));
}

TEST(Plan, TransposesAndBiasesGoIntoProducts) {
  EXPECT_EQ(kernels_of([](const Tensor& x) { return transpose(matmul(transpose(x), x)); }),
            Names{"matmul"});
  EXPECT_EQ(kernels_of([](const Tensor& x) { return linear(x, x, ones({8})); }),
            Names{"matmul_add"});
}

TEST(Plan, AtBatchOneNoWeightGradientIsStored) {
  const nn::Sequential model = make_mlp();
  const Names adamw = kernels_of_step(model, optim::AdamW(model.parameters()), 1);
  EXPECT_EQ(adamw.count("adamw_outer"), 2);
  EXPECT_EQ(adamw.count("adamw"), 2);
  EXPECT_EQ(adamw.count("matmul"), 1);
  EXPECT_EQ(adamw.count("copy"), 0);
  const Names sgd = kernels_of_step(model, optim::SGD(model.parameters()), 1);
  EXPECT_EQ(sgd.count("matmul"), 1);
  EXPECT_EQ(sgd.size(), adamw.size());
}

// How many kernels there are apart from those that check the gradients: one to a parameter, and
// those that work out the limit, join the results and compare them.
std::size_t beside_checks(const Names& kernels, const nn::Module& model) {
  return kernels.size() - model.parameters().size() - 3;
}

TEST(Plan, TheMixtureOfExpertsIsUpdatedInPlace) {
  const nn::MixtureOfExperts model(96, 20);
  const Names kernels = kernels_of_step(model, optim::AdamW(model.parameters()), 64);
  EXPECT_EQ(kernels.count("adamw"), model.parameters().size());
  EXPECT_EQ(kernels.count("copy"), 0);
  EXPECT_LE(beside_checks(kernels, model), 205);
}

Names kernels_of_fit(const auto& model, const Tensor& input, const Tensor& labels) {
  const auto loss = [](const Tensor& logits, const Tensor& target) {
    return cross_entropy(logits, target, {.class_axis = -1});
  };
  const Trainer trainer(model, loss, optim::AdamW(model.parameters()));
  trainer.train_step(input, labels);
  return kernels_of(trainer.graph());
}

TEST(Plan, ImagesStayChannelsLastFromOneConvolutionToTheNext) {
  const nn::Sequential model{nn::Conv2d(1, 4, 3), nn::Relu(), nn::MaxPool2d(2),
                             nn::Conv2d(4, 8, 3), nn::Relu(), nn::Flatten(),
                             nn::Linear(32, 5)};
  const Names kernels = kernels_of_fit(model, ones({3, 1, 10, 10}), ints({0, 1, 2}));
  EXPECT_EQ(kernels.count("convolution"), 2);
  EXPECT_EQ(kernels.count("convolution_transpose"), 1);
  EXPECT_EQ(kernels.count("convolution_weight"), 2);
  EXPECT_EQ(kernels.count("max_pool_backward"), 1);
  // Each weight and its gradient, and the image on its way back from Flatten.
  EXPECT_LE(kernels.count("copy"), 5);
  EXPECT_LE(beside_checks(kernels, model), 45);
}

TEST(Plan, AttentionReadsItsHeadsInPlaceAndStoresNoScores) {
  const nn::TransformerEncoderLayer block(8, 2,
                                          {.feedforward = 16, .dropout = 0, .is_causal = true});
  const Names kernels = kernels_of_fit(block, ones({3, 5, 8}), zeros({3, 5}, DType::kI32));
  EXPECT_EQ(kernels.count("attention"), 1);
  EXPECT_EQ(kernels.count("attention_backward"), 1);
  for (const char* name : {"softmax", "copy", "unslice"}) EXPECT_EQ(kernels.count(name), 0) << name;
  EXPECT_LE(beside_checks(kernels, block), 56);
}

Profile profile_of(const auto& f, const Tensor& x) {
  const Profiler profiler;
  compile(f)(x);
  return profiler.profiles().at(0);
}

TEST(Plan, TheWorkOfManyExpertsFollowsHowManyAreChosen) {
  const auto flops = [](int top_k) {
    const nn::MixtureOfExperts model(96, 20, {.experts = 16, .top_k = top_k});
    double total = 0;
    const auto f = [&](const Tensor& x) { return backward(sum(model(x))); };
    for (const KernelProfile& kernel : profile_of(f, ones({8, 96})).kernels) total += kernel.flops;
    return total;
  };
  EXPECT_NEAR(flops(16) / flops(2), 8, 0.5);
}

// How many kernels read or write as many bytes as `x` has.
std::int64_t passes_over(const Profile& profile, const Tensor& x) {
  return std::ranges::count_if(
      profile.kernels, [&](const KernelProfile& kernel) { return kernel.bytes >= 4 * x.size(); });
}

TEST(Plan, EverydayLayersAreOnePassForwardAndBack) {
  const nn::RMSNorm norm(256);
  const Tensor x = ones({2048, 256});
  const std::map<std::string, std::function<Tensor(const Tensor&)>> layers = {
      {"RMS norm", norm},
      {"rotary positions", [](const Tensor& at) { return nn::rotate_by_position(at); }},
      {"gated unit", [](const Tensor& at) { return silu(at) * (at + 1); }}};
  for (const auto& [name, layer] : layers) {
    EXPECT_EQ(passes_over(profile_of(layer, x), x), 1) << name;
    const auto gradient = [&](const Tensor& at) { return vjp(layer, at).second(at); };
    EXPECT_LE(passes_over(profile_of(gradient, x), x), 2) << name;
  }
}

TEST(Plan, EveryOptimizerIsOnePassAfterItsCheck) {
  const Variable weight(ones({300, 300}));
  const std::vector<optim::Optimizer> optimizers = {
      optim::SGD({weight}, {.momentum = 0.9, .weight_decay = 0.1}), optim::AdamW({weight}),
      optim::RMSprop({weight}, {.momentum = 0.9, .centered = true}), optim::Adagrad({weight})};
  for (const optim::Optimizer& optimizer : optimizers) {
    const auto step = [&](const Tensor& gradient) {
      Gradients gradients;
      gradients.set(weight, gradient);
      return optimizer.step(gradients);
    };
    EXPECT_EQ(passes_over(profile_of(step, ones({300, 300})), weight), 2);
  }
}

TEST(Plan, AnElementwiseKernelWritesOverWhatOnlyItReads) {
  const auto f = [](const Tensor& x) { return softmax(tanh(softmax(x))); };
  EXPECT_EQ(profile_of(f, ones({64, 64})).arena_bytes, 64 * 64 * 4);
}

TEST(Plan, BatchNormAndItsGradientMakeFivePassesAndStoreOnlyTheirResults) {
  const nn::BatchNorm norm(16);
  const auto f = [&](const Tensor& x) {
    const auto [y, pull_back] = vjp(norm, x);
    return std::pair(y, pull_back(x));
  };
  const Tensor x = ones({8192, 16});
  const Profile profile = profile_of(f, x);
  EXPECT_LE(passes_over(profile, x), 5);
  EXPECT_LT(profile.arena_bytes, x.size());
}

TEST(Plan, CrossEntropyStoresNoFloatsButItsGradient) {
  const Tensor labels = zeros({256}, DType::kI32);
  const Tensor logits = ones({256, 512});
  const auto f = [&](const Tensor& x) {
    return grad([&](const Tensor& at) { return cross_entropy(at, labels); })(x);
  };
  EXPECT_LT(profile_of(f, logits).arena_bytes, 2 * logits.size());
}

TEST(Plan, CheckpointsKeepOneBlocksValuesAtATime) {
  const nn::Sequential block{nn::Linear(4, 64), nn::Gelu(), nn::Linear(64, 4)};
  const auto arena = [&](const auto& layer) {
    const nn::Sequential model(std::vector<nn::Sequential::Layer>(12, layer));
    const auto f = [&](const Tensor& x) { return backward(sum(square(model(x)))); };
    return profile_of(f, ones({256, 4})).arena_bytes;
  };
  EXPECT_LT(3 * arena(checkpoint(block)), arena(block));
}

TEST(Plan, ACheckpointedLoopKeepsOnlyItsCarries) {
  const nn::Sequential block{nn::Linear(4, 64), nn::Gelu(), nn::Linear(64, 4)};
  const auto arena = [&](const auto& body) {
    const auto f = [&](const Tensor& x) { return backward(sum(square(repeat_n(100, body, x)))); };
    return profile_of(f, ones({256, 4})).arena_bytes;
  };
  EXPECT_LT(arena(checkpoint(block)), 2 * 100 * 256 * 4 * 4);
  EXPECT_GT(arena(block), 100 * 256 * 64 * 4);
}

TEST(Plan, ARecurrentLayerTakesOneProductToATurnInEachDirection) {
  const nn::LSTM lstm(4, 4);
  const auto f = [&](const Tensor& x) { return backward(sum(lstm(x).output)); };
  const auto products = [](const internal::Plan& plan) {
    return std::ranges::count_if(
        plan.steps, [](const internal::Step& step) { return step.op->terms != nullptr; });
  };
  const internal::Plan plan = make_plan(optimize(internal::data_of(trace(f, {{"x", {2, 9, 4}}}))));
  std::vector<std::int64_t> in_loops;
  for (const internal::Step& step : plan.steps) {
    if (!step.bodies.empty()) in_loops.push_back(products(step.bodies[0]));
  }
  EXPECT_EQ(in_loops, (std::vector<std::int64_t>{1, 1}));
  // The input's share of the gates, and the gradients of the two weights.
  EXPECT_EQ(products(plan), 3);
}

TEST(MemoryPlanner, ReusesWhatIsDead) {
  const std::vector<internal::Lifetime> chain = {
      {100, 0, 1}, {100, 1, 2}, {100, 2, 3}, {100, 3, 4}};
  EXPECT_EQ(plan_arena(chain, 64).bytes, 256);
}

TEST(MemoryPlanner, BuffersThatLiveTogetherNeverOverlapAndNoneCrossesABlock) {
  std::mt19937 random(1);
  std::vector<internal::Lifetime> buffers(500);
  for (auto& [bytes, first, last] : buffers) {
    bytes = static_cast<std::int64_t>(random() % 1000);
    first = static_cast<int>(random() % 200);
    last = first + static_cast<int>(random() % 20);
  }
  const auto [total, offsets] = plan_arena(buffers, 64, /*block_bytes=*/4096);
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    EXPECT_EQ(offsets[i] % 64, 0);
    EXPECT_LE(offsets[i] + buffers[i].bytes, total);
    EXPECT_LE(offsets[i] % 4096 + buffers[i].bytes, 4096);
    for (std::size_t j = 0; j < i; ++j) {
      if (buffers[i].last < buffers[j].first || buffers[j].last < buffers[i].first) continue;
      EXPECT_GE(std::max(offsets[i], offsets[j]),
                std::min(offsets[i] + buffers[i].bytes, offsets[j] + buffers[j].bytes));
    }
  }
}

}  // namespace
}  // namespace reel
