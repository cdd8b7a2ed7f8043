// Times pairs of compiled functions that should cost about the same, or of which the second should
// cost less, and prints the ratio of each pair. docs/performance.md gives the method.

#include <algorithm>
#include <cstdio>
#include <functional>
#include <limits>
#include <string>
#include <vector>

#include "benchmarks/memory.h"
#include "benchmarks/timing.h"
#include "reel/reel.h"

namespace reel::benchmarks {
namespace {

using Action = std::function<void()>;
using In = const Tensor&;

// The two take turns, and the best time of each counts.
void compare(const std::string& name, const Action& first, const Action& second) {
  double first_seconds = std::numeric_limits<double>::infinity();
  double second_seconds = first_seconds;
  for (int pass = 0; pass < 3; ++pass) {
    first_seconds = std::min(first_seconds, seconds_per_call(first, /*round_seconds=*/0.02));
    second_seconds = std::min(second_seconds, seconds_per_call(second, /*round_seconds=*/0.02));
  }
  std::printf(R"({"pair": "%s", "first_us": %.1f, "second_us": %.1f, "ratio": %.2f})"
              "\n",
              name.c_str(), first_seconds * 1e6, second_seconds * 1e6,
              second_seconds / first_seconds);
}

Action write_rows(std::int64_t rows) {
  const Variable table(zeros({rows, 64}));
  const auto write =
      compile([=](In indices, In values) { table.assign(scatter(table, indices, values, 0)); });
  return
      [=, indices = randint(0, rows, {32}), values = randn({32, 64})] { write(indices, values); };
}

Tensor users_layer_norm(In x, In weight, In bias) {
  const Tensor centred = x - mean(x, -1, /*keepdims=*/true);
  return centred * rsqrt(mean(square(centred), -1, /*keepdims=*/true) + 1e-5) * weight + bias;
}

Tensor own_layer_norm(In x, In weight, In bias) { return layer_norm(x, weight, bias); }

Action normalize(Tensor (*norm)(In, In, In), const Shape& shape, bool with_gradients) {
  const auto step = compile([=](In x, In weight, In bias, In incoming) {
    if (!with_gradients) return std::vector{norm(x, weight, bias)};
    const auto [y, pull_back] = vjp(norm, x, weight, bias);
    const auto [of_x, of_weight, of_bias] = pull_back(incoming);
    return std::vector{y, of_x, of_weight, of_bias};
  });
  return [step, x = randn(shape), weight = randn({shape.back()}), bias = randn({shape.back()}),
          incoming = randn(shape)] { step(x, weight, bias, incoming); };
}

// It has been called once, and `mebibytes` is what making it and that call added to the process.
Action frozen_model(DType dtype, double& mebibytes) {
  constexpr std::int64_t kWidth = 1024;
  const double before = memory_mebibytes("VmRSS:");
  std::vector<Variable> weights;
  while (weights.size() < 48) weights.emplace_back(randn({kWidth, kWidth}, dtype) / 32);
  const auto predict = compile([=](Tensor x) {
    for (const Variable& weight : weights) x = tanh(linear(x, weight));
    return x;
  });
  const Action call = [predict, row = randn({1, kWidth}, dtype)] { predict(row); };
  call();
  mebibytes = memory_mebibytes("VmRSS:") - before;
  return call;
}

void compare_halves() {
  double wide_mebibytes = 0;
  const Action wide = frozen_model(DType::kF32, wide_mebibytes);
  std::vector<Action> halves;  // Each stays, so that the next cannot use its memory.
  for (const auto& [name, dtype] : {std::pair("f16", DType::kF16), {"bf16", DType::kBF16}}) {
    double mebibytes = 0;
    compare(std::string("a frozen model in f32, then in ") + name, wide,
            halves.emplace_back(frozen_model(dtype, mebibytes)));
    std::printf(R"({"pair": "its memory", "first_mib": %.1f, "second_mib": %.1f, "ratio": %.2f})"
                "\n",
                wide_mebibytes, mebibytes, mebibytes / wide_mebibytes);
  }
}

Action own_adamw(const Shape& shape) {
  const Variable weight(randn(shape));
  const optim::AdamW optimizer({weight});
  const auto step = compile([=](In gradient) {
    Gradients gradients;
    gradients.set(weight, gradient);
    optimizer.step(gradients);
  });
  return [=, gradient = randn(shape)] { step(gradient); };
}

// The paper's formula has three divisions. PyTorch's has two, since it corrects the mean's bias in
// the learning rate.
Action users_adamw(const Shape& shape, bool as_in_paper) {
  const Variable weight(randn(shape));
  const Variable mean(zeros(shape));
  const Variable square(zeros(shape));
  const Variable count(zeros({}));
  const auto step = compile([=](In gradient) {
    count.assign(count + 1);
    mean.assign(0.9 * mean + 0.1 * gradient);
    square.assign(0.999 * square + 0.001 * gradient * gradient);
    const Tensor mean_bias = 1 - pow(0.9, count);
    const Tensor size = sqrt(square / (1 - pow(0.999, count))) + 1e-8;
    const Tensor change =
        as_in_paper ? 1e-3 * (mean / mean_bias / size) : 1e-3 / mean_bias * (mean / size);
    weight.assign(weight * (1 - 1e-3 * 0.01) - change);
  });
  return [=, gradient = randn(shape)] { step(gradient); };
}

}  // namespace
}  // namespace reel::benchmarks

int main() {
  using namespace reel;
  using namespace reel::benchmarks;
  compare_halves();
  compare("32 rows of 10,000, then of a million", write_rows(10'000), write_rows(1'000'000));
  for (const Shape& shape : {Shape{1024, 128}, Shape{2048, 1024}}) {
    const std::string size = std::to_string(shape[0]) + " by " + std::to_string(shape[1]);
    compare("layer norm, " + size, normalize(own_layer_norm, shape, false),
            normalize(users_layer_norm, shape, false));
    compare("layer norm and its gradients, " + size, normalize(own_layer_norm, shape, true),
            normalize(users_layer_norm, shape, true));
    compare("AdamW with two divisions, " + size, own_adamw(shape),
            users_adamw(shape, /*as_in_paper=*/false));
    compare("AdamW with three, " + size, own_adamw(shape),
            users_adamw(shape, /*as_in_paper=*/true));
  }
}
