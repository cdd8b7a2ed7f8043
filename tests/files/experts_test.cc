// An expert has no effect on a row that did not choose it, however the mixture is computed.

#include "tests/support.h"

namespace reel {
namespace {

using Experts = BothModes;
RUN_IN_BOTH_MODES(Experts);

// Three experts all run on every row, and four run on their own rows where the device can do that.
// Every row chooses the first.
nn::MixtureOfExperts mixture(std::int64_t experts, DType dtype) {
  const nn::MixtureOfExperts model(4, 2, {.width = 4, .depth = 2, .experts = experts, .top_k = 1});
  TensorMap weights = state(model);
  weights["router.weight"] = zeros({experts, 4});
  weights["router.bias"] = cast(arange(experts) == 0, DType::kF32);
  load_state(model, weights);
  model.to(dtype);
  return model;
}

TEST_P(Experts, OneThatNoRowChoseMayOverflow) {
  for (const auto& [experts, dtype, large] :
       std::vector<std::tuple<int, DType, float>>{{3, DType::kF16, 6e4F},
                                                  {3, DType::kF16, kInf},
                                                  {3, DType::kBF16, 3e38F},
                                                  {4, DType::kF16, 6e4F}}) {
    SCOPED_TRACE(testing::Message() << experts << " experts, " << dtype << ", " << large);
    const nn::MixtureOfExperts model = mixture(experts, dtype);
    const Variable x(cast(1 + rand({5, 4}), dtype));
    const auto output_and_gradients = in_mode([&] {
      const Tensor output = model(x);
      const Gradients gradients = backward(sum(square(output)));
      std::vector<Tensor> all = {stop_gradient(output), gradients[x]};
      for (const Variable& parameter : model.parameters()) all.push_back(gradients[parameter]);
      return all;
    });
    const std::vector<Tensor> expected = output_and_gradients();
    for (const auto& [name, variable] : model.variables()) {
      if (name.starts_with("experts.1.") && variable.rank() == 2)
        variable.assign(full(variable.shape(), large, dtype));
    }
    const std::vector<Tensor> found = output_and_gradients();
    for (std::size_t i = 0; i < found.size(); ++i) {
      EXPECT_TRUE(all(isfinite(found[i])).item<bool>()) << i;
      EXPECT_TRUE(matches(found[i], expected[i])) << i;
    }
  }
}

TEST_P(Experts, OneThatSomeRowsChoseMayOverflowOnTheOthers) {
  // A row chooses the expert of its larger input, and the second expert multiplies the first input.
  const nn::MixtureOfExperts model(2, 1, {.depth = 0, .experts = 2, .top_k = 1});
  load_state(model, {{"router.weight", 100 * eye(2)},
                     {"router.bias", zeros({2})},
                     {"experts.0.0.weight", tensor<float>({1, 0}, {1, 2})},
                     {"experts.0.0.bias", zeros({1})},
                     {"experts.1.0.weight", tensor<float>({6e4, 3}, {1, 2})},
                     {"experts.1.0.bias", zeros({1})}});
  const auto forward = in_mode([&](const Tensor& x) { return model(x); });
  EXPECT_TRUE(near(forward(tensor<float>({1e35F, 0, 0, 1}, {2, 2})), {1e35F, 3}));
  model.to(DType::kF16);
  EXPECT_TRUE(near(forward(cast(tensor<float>({2, 0, 0, 1}, {2, 2}), DType::kF16)), {2, 3}));
}

}  // namespace
}  // namespace reel
