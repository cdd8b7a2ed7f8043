// The AdamW update. One thread counts the step and works out its coefficients, and then one pass
// updates the weight and both moments.

#include "absl/strings/substitute.h"
#include "reel/backends/vulkan/codegen/shader.h"
#include "reel/backends/vulkan/kernels/kernels.h"
#include "reel/core/ir/primitives.h"
#include "reel/graph/fused/adamw.h"

namespace reel::internal::vulkan {
namespace {

using In = AdamWInput;

void add_adamw(LaunchList& list, const Step& step) {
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
  pass.input("weight", step.inputs[In::kWeight]);
  pass.input("mean", step.inputs[In::kMean]);
  pass.input("square", step.inputs[In::kSquare]);
  pass.input("gradient", step.inputs[In::kGradient].broadcast(weight.shape));
  if (is_outer) pass.input("row", step.inputs[In::kRow].broadcast(weight.shape));
  pass.output("new_weight", step.results[In::kWeight]);
  pass.output("new_mean", step.results[In::kMean]);
  pass.output("new_square", step.results[In::kSquare]);
  std::move(pass).launch_each(weight.count(), absl::Substitute(R"(
    T g = gradient(i)$0;
    if (coefficients(3) != 0.0) g += coefficients(3) * weight(i);
    precise T m = beta1(0) * mean(i) + (1.0 - beta1(0)) * g;
    precise T v = beta2(0) * square(i) + (1.0 - beta2(0)) * g * g;
    T w = coefficients(0) * weight(i) - coefficients(1) * (m / (root_T(v) + coefficients(2)));
    bool moves = bool(enabled(0));
    set_new_mean(i, moves ? m : mean(i));
    set_new_square(i, moves ? v : square(i));
    set_new_weight(i, moves ? w : weight(i));)",
                                                               is_outer ? " * row(i)" : ""));
}

}  // namespace

void add_update_kernels(KernelTable& table) {
  table[kAdamW] = add_adamw;
  table[kAdamWOuter] = add_adamw;
}

}  // namespace reel::internal::vulkan
