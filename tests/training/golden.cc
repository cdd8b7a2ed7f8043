#include "tests/training/golden.h"

#include <cmath>
#include <set>

namespace reel {

TensorMap under(const TensorMap& tensors, const std::string& prefix) {
  TensorMap found;
  for (const auto& [name, value] : tensors) {
    if (name.starts_with(prefix)) found[name.substr(prefix.size())] = value;
  }
  return found;
}

TensorMap golden(const std::string& prefix) {
  return under(load_tensors("tests/golden/training.safetensors"), prefix);
}

std::vector<std::string> golden_cases(const std::string& prefix) {
  std::set<std::string> names;
  for (const auto& [name, value] : golden(prefix)) names.insert(name.substr(0, name.find('/')));
  return {names.begin(), names.end()};
}

void expect_as_recorded(const TensorMap& record, const std::function<Tensors(const Tensors&)>& f,
                        std::vector<NamedVariable> parameters, bool is_compiled) {
  std::vector<Variable> inputs;
  for (const auto& [number, value] : under(record, "input/")) {
    // PyTorch's indices and labels are i64.
    const bool is_lacking = !device_has(value.dtype());
    inputs.emplace_back(
        is_lacking ? cast(value.to(Device::cpu()), DType::kI32).to(value.device()) : value,
        VariableOptions{.trainable = is_floating(value.dtype())});
    if (inputs.back().trainable()) parameters.push_back({"input" + number, inputs.back()});
  }
  const auto run = [&] {
    Tensors results = f({inputs.begin(), inputs.end()});
    Tensor total = scalar(0.0F);
    for (std::size_t i = 0; i < results.size(); ++i)
      total += sum(results[i] * record.at("weight/" + std::to_string(i)));
    const Gradients gradients = backward(total);
    for (const auto& [name, variable] : parameters) results.push_back(gradients[variable]);
    return results;
  };
  const Tensors results = is_compiled ? compile(run)() : run();

  TensorMap outputs;
  TensorMap gradients;
  const std::size_t count = results.size() - parameters.size();
  for (std::size_t i = 0; i < count; ++i) outputs[std::to_string(i)] = results[i];
  for (std::size_t i = count; i < results.size(); ++i)
    gradients[parameters[i - count].name] = results[i];
  EXPECT_TRUE(matches(outputs, under(record, "output/"), 1e-5));
  EXPECT_TRUE(matches(gradients, under(record, "gradient/"), 2e-5));
}

void expect_moments(const TensorMap& record, const std::function<TensorMap()>& make) {
  manual_seed(0);
  std::map<std::string, Tensors> made;
  for (int i = 0; i < 400; ++i) {
    for (const auto& [name, value] : make()) made[name].push_back(value);
  }
  ASSERT_EQ(made.size(), record.size());
  for (const auto& [name, expected] : record) {
    const Tensor x = cast(stack(made.at(name)), DType::kF32);
    const Tensor moments = stack({mean(x), mean(abs(x)), sqrt(mean(x * x))});
    // Four standard errors of the difference between two such samples.
    const double tolerance = 4 * std::sqrt(2.0 / static_cast<double>(x.size()));
    EXPECT_LE(max(abs(moments - expected)).item<float>(), tolerance * expected[2].item<float>())
        << name << ": " << moments << ", expected " << expected;
  }
}

}  // namespace reel
