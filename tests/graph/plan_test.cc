// What programs become, so that a lost optimisation fails without any timing.

#include "reel/graph/plan.h"

#include <random>
#include <set>

#include "reel/graph/memory_planner.h"
#include "reel/graph/passes.h"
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
  EXPECT_EQ(sgd.size(), adamw.size());
}

TEST(Plan, TheMixtureOfExpertsIsUpdatedInPlace) {
  const nn::MixtureOfExperts model(96, 20);
  const Names kernels = kernels_of_step(model, optim::AdamW(model.parameters()), 64);
  EXPECT_EQ(kernels.count("adamw"), model.parameters().size());
  EXPECT_EQ(kernels.count("copy"), 0);
  EXPECT_LE(kernels.size(), 205);
}

TEST(MemoryPlanner, ReusesWhatIsDead) {
  const std::vector<internal::Lifetime> chain = {
      {100, 0, 1}, {100, 1, 2}, {100, 2, 3}, {100, 3, 4}};
  EXPECT_EQ(plan_arena(chain, 64).bytes, 256);
}

TEST(MemoryPlanner, BuffersThatLiveTogetherNeverOverlap) {
  std::mt19937 random(1);
  std::vector<internal::Lifetime> buffers(500);
  for (auto& [bytes, first, last] : buffers) {
    bytes = static_cast<std::int64_t>(random() % 1000);
    first = static_cast<int>(random() % 200);
    last = first + static_cast<int>(random() % 20);
  }
  const auto [total, offsets] = plan_arena(buffers, 64);
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    EXPECT_EQ(offsets[i] % 64, 0);
    EXPECT_LE(offsets[i] + buffers[i].bytes, total);
    for (std::size_t j = 0; j < i; ++j) {
      if (buffers[i].last < buffers[j].first || buffers[j].last < buffers[i].first) continue;
      EXPECT_GE(std::max(offsets[i], offsets[j]),
                std::min(offsets[i] + buffers[i].bytes, offsets[j] + buffers[j].bytes));
    }
  }
}

}  // namespace
}  // namespace reel
