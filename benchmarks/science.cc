// Usage: science [--profile] [CASE...]
// Times linear algebra and Fourier transforms, compiled, and prints a JSON line for each case.
// science.py runs this beside PyTorch and JAX, on the same numbers.

#include <iostream>
#include <set>

#include "benchmarks/timing.h"
#include "reel/reel.h"

namespace reel::benchmarks {
namespace {

using List = std::vector<Tensor>;

// Numbers between -0.5 and 0.5 with no pattern, which every library makes alike.
Tensor noise(const Shape& shape, DType dtype = DType::kF64) {
  const Tensor k = arange(element_count(shape), DType::kF64);
  return reshape(cast(square(k) % 1000003 * 7919 % 1000003 / 1000003 - 0.5, dtype), shape);
}

// The value of `loss`, and then its gradients.
template <typename Loss>
auto with_gradient(const Loss& loss) {
  return [=](const List& inputs) {
    auto [value, results] = value_and_grad(loss)(inputs);
    results.insert(results.begin(), value);
    return results;
  };
}

struct Case {
  std::string name;
  std::function<List()> inputs;
  std::function<List(const List&)> run;
};

Case gaussian_process() {
  const Tensor x = 6 * noise({500, 1});
  const Tensor y = sin(x);
  const auto loss = [=](const List& logs) {
    const Tensor distances = square((x - transpose(x)) * exp(-logs[0][0]));
    const Tensor covariance =
        exp(logs[0][1] - 0.5 * distances) + exp(logs[0][2]) * eye(500, DType::kF64);
    const Tensor factor = linalg::cholesky(covariance);
    return 0.5 * sum(y * linalg::cholesky_solve(factor, y)) + sum(log(diagonal(factor)));
  };
  return {"gaussian-process", [] { return List{tensor({0.0, 0.0, -2.0})}; }, with_gradient(loss)};
}

Case spectrum(std::int64_t length) {
  const auto power = [](const List& x) {
    const Tensor z = fft::rfft(x[0]);
    return sum(square(real(z)) + square(imag(z)));
  };
  return {"rfft-" + std::to_string(length), [=] { return List{noise({64, length}, DType::kF32)}; },
          with_gradient(power)};
}

std::vector<Case> cases() {
  const auto symmetric = [](std::int64_t side, double shift) {
    const Tensor a = noise({side, side});
    return List{a + transpose(a) + shift * eye(side, DType::kF64)};
  };
  return {
      gaussian_process(),
      {"solve-1000", [] { return List{noise({1000, 1000}), noise({1000})}; },
       [](const List& x) { return List{linalg::solve(x[0], x[1])}; }},
      {"cholesky-1000", [=] { return symmetric(1000, 100); },
       [](const List& x) { return List{linalg::cholesky(x[0])}; }},
      {"eigh-500", [=] { return symmetric(500, 0); },
       [](const List& x) {
         const auto [values, vectors] = linalg::eigh(x[0]);
         return List{values, vectors};
       }},
      {"svd-500", [] { return List{noise({500, 500})}; },
       [](const List& x) {
         const auto [u, s, vh] = linalg::svd(x[0]);
         return List{s, u, vh};
       }},
      {"small-solves",
       [] {
         return List{noise({100'000, 3, 3}, DType::kF32) + 2 * eye(3),
                     noise({100'000, 3, 1}, DType::kF32)};
       },
       with_gradient([](const List& x) { return sum(square(linalg::solve(x[0], x[1]))); })},
      spectrum(4096),
      spectrum(4099),
  };
}

void time_case(const Case& one, bool profiles) {
  const List inputs = one.inputs();
  const auto run = compile(one.run);
  const double check = norm(cast(run(inputs)[0], DType::kF64)).item<double>();
  std::cout << R"({"case": ")" << one.name << R"(", "seconds": )"
            << seconds_per_call([&] { run(inputs); }) << R"(, "check": )" << check << "}\n";
  if (!profiles) return;
  const Profiler profiler;
  for (int i = 0; i < 20; ++i) run(inputs);
  std::cerr << profiler.profiles().front();
}

}  // namespace
}  // namespace reel::benchmarks

int main(int argc, char** argv) {
  std::set<std::string> names(argv + 1, argv + argc);
  const bool profiles = names.erase("--profile") > 0;
  for (const auto& one : reel::benchmarks::cases()) {
    if (names.empty() || names.contains(one.name)) reel::benchmarks::time_case(one, profiles);
  }
}
