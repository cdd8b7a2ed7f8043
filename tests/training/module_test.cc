#include "tests/support.h"

namespace reel {
namespace {

std::vector<std::string> names_of(const TensorMap& tensors) {
  std::vector<std::string> names;
  for (const auto& [name, value] : tensors) names.push_back(name);
  return names;
}

// Uses one weight twice, and counts its calls in a buffer.
struct Tied : nn::Cloneable<Tied> {
  nn::Linear first = register_module("first", nn::Linear(2, 2, {.bias = false}));
  nn::Linear second = register_module("second", nn::Linear(first.weight()));
  Variable calls = register_buffer("calls", scalar(0));

  Tensor operator()(const Tensor& x) const {
    calls.assign(calls + 1);
    return second(first(x));
  }
};

TEST(Module, UsesPyTorchsNamesAndLayouts) {
  const nn::Sequential model{nn::Linear(3, 5), tanh, nn::LayerNorm(5)};
  const TensorMap weights = state(model);
  EXPECT_EQ(names_of(weights),
            (std::vector<std::string>{"0.bias", "0.weight", "2.bias", "2.weight"}));
  EXPECT_EQ(weights.at("0.weight").shape(), (Shape{5, 3}));
  EXPECT_EQ(model.parameters()[2].name(), "2.weight");
}

TEST(Module, LinearStartsUniformWithinItsBound) {
  const nn::Linear layer(400, 100);
  EXPECT_TRUE(near(stack({max(layer.weight()), min(layer.weight()), mean(abs(layer.weight()))}),
                   {0.05, -0.05, 0.025}, 3e-4));
  EXPECT_ERROR(nn::Linear(0, 3), kInvalidArgument, "Linear");
}

TEST(Module, ASharedWeightIsOneParameter) {
  const Tied model;
  ASSERT_EQ(model.parameters().size(), 1);
  const Tensor eye = tensor<float>({1, 0, 0, 1}, {2, 2});
  load_state(model, {{"second.weight", eye}, {"calls", scalar(0)}});
  EXPECT_EQ(names_of(state(model)),
            (std::vector<std::string>{"calls", "first.weight", "second.weight"}));
  EXPECT_ERROR(
      load_state(model,
                 {{"first.weight", 2 * eye}, {"second.weight", 3 * eye}, {"calls", scalar(0)}}),
      kInvalidArgument, "\"first.weight\" and \"second.weight\" are one tied weight");
  load_state(model, {{"first.weight", eye + 0}, {"second.weight", eye}, {"calls", scalar(0)}});

  const optim::SGD optimizer({model.first.weight(), model.second.weight()},
                             {.learning_rate = 0.25});
  optimizer.step(backward(sum(model(ones({2})))));
  EXPECT_TRUE(matches(model.second.weight(), eye - 0.5));
}

TEST(Module, CopiesAliasAndClonesDuplicate) {
  const Tied model;
  const Tied alias = model;  // NOLINT(performance-unnecessary-copy-initialization)
  const Tied twin = model.clone();
  EXPECT_TRUE(matches(state(twin), state(model)));
  model(ones({2}));
  model.eval();
  EXPECT_EQ(alias.calls.item<int>(), 1);
  EXPECT_FALSE(alias.second.is_training());
  EXPECT_EQ(twin.calls.item<int>(), 0);
  EXPECT_TRUE(twin.second.is_training());
  EXPECT_TRUE(twin.second.weight().aliases(twin.parameters()[0]));
  EXPECT_FALSE(twin.second.weight().aliases(model.first.weight()));
}

TEST(Module, ACloneComputesWithItsOwnWeights) {
  const nn::MixtureOfExperts model(4, 3, {.width = 5});
  const nn::MixtureOfExperts twin = model.clone();
  const Tensor before = model(ones({4}));
  for (const Variable& parameter : twin.parameters()) parameter.assign(zeros_like(parameter));
  EXPECT_TRUE(matches(twin(ones({4})), zeros({3})));
  EXPECT_TRUE(matches(model(ones({4})), before));
}

TEST(Module, ACloneHasItsOwnGraphsAndCompiledFunctions) {
  struct Holder : nn::Module {
    nn::Linear layer = register_module("layer", nn::Linear(2, 1));
    Graph graph = trace(layer, {{"x", {2}}});
    Compiled<Tensor(Tensor)> plan = compile(layer);
    Tensor operator()(const Tensor& x) const { return concat({graph(x)[0], plan(x)}); }
  };
  const Holder model;
  const Tensor before = model(ones({2}));
  const Holder twin = nn::clone(model);
  for (const Variable& parameter : twin.parameters()) parameter.assign(ones_like(parameter));
  EXPECT_TRUE(near(twin(ones({2})), {3, 3}));
  EXPECT_TRUE(matches(model(ones({2})), before));
}

TEST(Module, ConvertsFloatsOnly) {
  SKIP_UNLESS_DEVICE_HAS(kF64);
  const Tied model;
  model.to(DType::kF64);
  EXPECT_TRUE(model(ones({2}, DType::kF64)).is<double>());
  EXPECT_TRUE(model.calls.is<int>());
}

TEST(Module, FreezesItsParametersAndLeavesItsBuffers) {
  const nn::Sequential model{nn::Linear(2, 2), nn::BatchNorm(2)};
  const auto trainable = [&] {
    return std::ranges::count_if(model.variables(),
                                 [](const NamedVariable& v) { return v.variable.trainable(); });
  };
  model.set_trainable(false);
  EXPECT_EQ(trainable(), 0);
  model.set_trainable(true);
  EXPECT_EQ(trainable(), 4);
}

TEST(Module, RefusesARepeatedName) {
  struct Twice : nn::Module {
    Variable a = register_parameter("w", ones({1}));
    Variable b = register_buffer("w", ones({1}));
  };
  EXPECT_ERROR(Twice(), kInvalidArgument, "\"w\"");
}

TEST(Module, AStateThatDoesNotFitChangesNothing) {
  const nn::Sequential model{nn::Linear(2, 2), nn::Linear(2, 2)};
  const TensorMap before = state(model);
  const TensorMap other = {{"0.weight", ones({2, 2})},
                           {"0.bias", ones({3})},
                           {"1.weight", ones({2, 2})},
                           {"extra", ones({1})}};
  EXPECT_ERROR(load_state(model, other), kInvalidArgument, "\"0.bias\" is f32[3], expected f32[2]",
               "\"1.bias\" is missing", "\"extra\" is unknown");
  EXPECT_TRUE(matches(state(model), before));
}

TEST(Module, ALongListOfDifferencesShowsEachKind) {
  const nn::MixtureOfExperts model(96, 20);
  EXPECT_ERROR(load_state(nn::Sequential{relu, model}, state(model)), kInvalidArgument,
               "\"1.router.weight\" is missing", "\"experts.0.0.bias\" is unknown", "54 more");
}

TEST(MixtureOfExperts, HasTheStatedSizeByDefault) {
  std::int64_t count = 0;
  for (const Variable& parameter : nn::MixtureOfExperts(96, 20).parameters())
    count += parameter.size();
  EXPECT_EQ(count, 195'540);
  EXPECT_ERROR(nn::MixtureOfExperts(96, 20, {.experts = 2, .top_k = 3}), kInvalidArgument,
               "3 of 2");
}

TEST(MixtureOfExperts, GivesTheSameFromTheChosenExpertsAsFromAllOfThem) {
  SKIP_UNLESS_DEVICE_HAS(kF64);
  const nn::MixtureOfExperts model(3, 2, {.width = 5, .depth = 1, .experts = 9});
  model.to(DType::kF64);
  std::map<std::string, Variable> named;
  for (const auto& [name, variable] : model.variables()) {
    variable.assign(randn_like(variable));
    named.emplace(name, variable);
  }
  for (const Shape& shape : {Shape{3}, Shape{0, 3}, Shape{2, 4, 3}}) {
    const Tensor x = cast(randn(shape), DType::kF64);
    Tensor expected = zeros({}, DType::kF64);
    for (int i = 0; i < 9; ++i) {
      const auto of = [&](const char* part) {
        return named.at("experts." + std::to_string(i) + part);
      };
      const Tensor hidden =
          layer_norm(linear(x, of(".0.weight"), of(".0.bias")), of(".1.weight"), of(".1.bias"));
      expected += slice(model.route(x), -1, i, i + 1) *
                  linear(gelu(hidden), of(".3.weight"), of(".3.bias"));
    }
    EXPECT_TRUE(matches(model(x), expected, 1e-12));
    const Gradients wanted = backward(sum(square(expected)));
    const Gradients found =
        compile([&](const Tensor& rows) { return backward(sum(square(model(rows)))); })(x);
    for (const auto& [name, variable] : named)
      EXPECT_TRUE(matches(found[variable], wanted[variable], 1e-10)) << name;
  }
  const Graph graph = trace(
      [&](const Tensor& x) { return backward(sum(model(x)))[named.at("experts.1.0.weight")]; },
      {{"x", {"batch", 3}, DType::kF64}});
  const Tensor x = cast(randn({40, 3}), DType::kF64);
  EXPECT_TRUE(matches(graph(x)[0], backward(sum(model(x)))[named.at("experts.1.0.weight")], 1e-12));
}

TEST(MixtureOfExperts, KeepsTheTopWeightsWithoutRenormalising) {
  const nn::MixtureOfExperts model(1, 1);
  TensorMap weights = state(model);
  weights["router.weight"] = zeros({4, 1});
  weights["router.bias"] = log(tensor<float>({1, 4, 2, 3}));
  load_state(model, weights);
  EXPECT_TRUE(near(model.route(ones({1, 1})), {0, 0.4, 0, 0.3}, 1e-6));
}

TEST(Containers, GrowInEveryCopyButAClone) {
  nn::Sequential model;
  nn::ModuleList<nn::Linear> list(2, [] { return nn::Linear(2, 2); });
  const nn::Sequential alias = model;
  const nn::ModuleList<nn::Linear> clone = list.clone();
  model.append(relu);
  model.append(nn::BatchNorm(2));
  list.append(nn::Linear(2, 3));
  EXPECT_EQ(alias.size(), 2);
  EXPECT_EQ(alias.named_parameters()[0].name, "1.weight");
  EXPECT_TRUE(near(alias[0](floats({-1, 2})), {0, 2}));
  EXPECT_EQ(list.named_parameters().back().name, "2.bias");
  EXPECT_EQ(list[-1](ones({2})).size(), 3);
  EXPECT_FALSE(list[0].weight().aliases(list[1].weight()));
  EXPECT_EQ(clone.size(), 2);
  EXPECT_TRUE(clone[0].weight().aliases(clone.parameters()[0]));
  EXPECT_FALSE(clone[0].weight().aliases(list[0].weight()));
  EXPECT_ERROR(list[3], kIndex, "ModuleList", "among 3");
  EXPECT_ERROR(model.append(alias), kInvalidArgument, "inside itself");
}

TEST(Members, AreListedByKind) {
  const nn::BatchNorm norm(2);
  norm.bias().set_trainable(false);
  ASSERT_EQ(norm.trainable_parameters().size(), 1);
  EXPECT_TRUE(norm.trainable_parameters()[0].aliases(norm.weight()));
  EXPECT_EQ(norm.buffers().size(), 3);
  EXPECT_EQ(norm.named_buffers()[1].name, "running_var");
  EXPECT_ERROR(nn::LayerNorm(2, {.affine = false}).weight(), kInvalidArgument, "affine");
}

TEST(LoadState, MayBePartialAndConvertsFloats) {
  const nn::Linear layer(Variable(zeros({1, 2}, DType::kF16)), Variable(ones({1}, DType::kF16)));
  const TensorMap given = {{"weight", tensor<float>({{0.5, kInf}})}, {"extra", ones({})}};
  EXPECT_ERROR(load_state(layer, given), kInvalidArgument, "\"bias\" is missing",
               "\"extra\" is unknown");
  const auto [missing, unknown] = load_state(layer, given, {.strict = false});
  EXPECT_EQ(missing, std::vector<std::string>{"bias"});
  EXPECT_EQ(unknown, std::vector<std::string>{"extra"});
  const auto load_bias = [&](const Tensor& bias) {
    load_state(layer, {{"weight", ones({1, 2})}, {"bias", bias}}, {.strict = false});
  };
  EXPECT_ERROR(load_bias(ones({2})), kInvalidArgument, "f32[2], expected f16[1]");
  EXPECT_ERROR(load_bias(ints({1})), kInvalidArgument, "i32[1], expected f16[1]");
  EXPECT_ERROR(load_bias(floats({1e6})), kInvalidArgument, "\"bias\"", "too large for f16");
  EXPECT_TRUE(near(layer.weight(), {0.5, kInf}));
}

}  // namespace
}  // namespace reel
