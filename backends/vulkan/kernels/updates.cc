// The AdamW update. One thread counts the step and works out its coefficients, and then one pass
// updates the weight and both moments.

#include "absl/strings/substitute.h"
#include "reel/backends/vulkan/kernels/kernels.h"
#include "reel/core/ir/primitives.h"
#include "reel/graph/fused/adamw.h"

namespace reel::internal::vulkan {
namespace {

using In = AdamWInput;

void add_adamw(LaunchList& list, const FusedStep& step) {
  const Layout& weight = step.inputs[In::kWeight].layout;
  const Operand coefficients = list.scratch({weight.dtype, {4}});
  const auto shader_with_betas = [&] {
    Shader shader(list, weight.dtype);
    shader.input("enabled", step.inputs[In::kEnabled]);
    shader.input("beta1", step.inputs[In::kBeta1]);
    shader.input("beta2", step.inputs[In::kBeta2]);
    return shader;
  };

  Shader first = shader_with_betas();
  first.input("steps", step.inputs[In::kStep]);
  first.input("rate", step.inputs[In::kLearningRate]);
  first.input("epsilon", step.inputs[In::kEpsilon]);
  first.input("weight_decay", step.inputs[In::kWeightDecay]);
  first.integer("coupled", step.attributes.flag(0) ? 1 : 0);
  first.output("new_steps", step.results[In::kStep]);
  first.output("coefficients", coefficients);
  std::move(first).launch_each(1, R"(
    int now = min(steps(0), 0x7FFFFFFE) + 1;
    T root_bias = root_T(-expm1_T(T(now) * log_T(beta2(0))));
    set_coefficients(0, coupled != 0 ? T(1) : 1.0 - rate(0) * weight_decay(0));
    set_coefficients(1, rate(0) * root_bias / -expm1_T(T(now) * log_T(beta1(0))));
    set_coefficients(2, epsilon(0) * root_bias);
    set_coefficients(3, coupled != 0 ? weight_decay(0) : T(0));
    set_new_steps(0, bool(enabled(0)) ? now : steps(0));)");

  const bool is_outer = step.op == &kAdamWOuter;
  Shader pass = shader_with_betas();
  pass.input("coefficients", coefficients);
  const Width width = width_for(weight.count());
  pass.input("weight", step.inputs[In::kWeight], width);
  pass.input("mean", step.inputs[In::kMean], width);
  pass.input("square", step.inputs[In::kSquare], width);
  pass.input("gradient", step.inputs[In::kGradient].broadcast(weight.shape), width);
  if (is_outer) pass.input("row", step.inputs[In::kRow].broadcast(weight.shape), width);
  pass.output("new_weight", step.results[In::kWeight], width);
  pass.output("new_mean", step.results[In::kMean], width);
  pass.output("new_square", step.results[In::kSquare], width);
  pass.lanes(width);
  std::move(pass).launch_each(weight.count(),
                              absl::Substitute(R"(
  precise V w = weight(i), m = mean(i), v = square(i), g = gradient(i)$0;
  if (bool(enabled(0))) {
    if (coefficients(3) != 0.0) g += coefficients(3) * w;
    m = beta1(0) * m + (1.0 - beta1(0)) * g;
    v = beta2(0) * v + (1.0 - beta2(0)) * g * g;
    V direction;
    EACH_LANE LANE(direction) = divide_T(LANE(m), root_T(LANE(v)) + coefficients(2));
    w = coefficients(0) * w - coefficients(1) * direction;
  }
  set_new_mean(i, m);
  set_new_square(i, v);
  set_new_weight(i, w);)",
                                               is_outer ? " * row(i)" : ""),
                              width);
}

}  // namespace

void add_update_kernels(KernelTable& table) {
  table[kAdamW] = {add_adamw};
  table[kAdamWOuter] = {add_adamw};
}

}  // namespace reel::internal::vulkan
