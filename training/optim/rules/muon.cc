#include "reel/training/optim/rules/muon.h"

#include <algorithm>
#include <cmath>

#include "reel/core/base/fail.h"
#include "reel/training/optim/rules/formulas.h"

namespace reel::optim {
namespace {

using namespace internal;

// Brings the singular values near 1, by the quintic iteration of Jordan and others (2024). Its
// square products are of the shorter side.
Tensor orthogonalized(const Tensor& matrix, int iterations, const Tensor& epsilon) {
  const bool is_tall = matrix.size(0) > matrix.size(1);
  Tensor x = (is_tall ? transpose(matrix) : matrix) / maximum(norm(matrix), epsilon);
  for (int i = 0; i < iterations; ++i) {
    const Tensor gram = matmul(x, transpose(x));
    x = 3.4445 * x + matmul(-4.7750 * gram + 2.0315 * matmul(gram, gram), x);
  }
  return is_tall ? transpose(x) : x;
}

void muon_update(const MuonOptions& options, Update& u) {
  Tensor& average = u.slot("momentum_buffer");
  average = lerp(u.gradient, average, u.setting("momentum"));
  const Tensor direction =
      flatten(options.nesterov ? lerp(u.gradient, average, u.setting("momentum")) : average, 1);
  const auto rows = static_cast<double>(direction.size(0));
  const auto columns = static_cast<double>(direction.size(1));
  const double scale = options.match_adamw ? 0.2 * std::sqrt(std::max(rows, columns))
                                           : std::sqrt(std::max(1.0, rows / columns));
  const Tensor step = orthogonalized(direction, options.iterations, u.setting("epsilon"));
  decay_weight(u, u.setting("weight_decay"));
  u.weight -= scale * u.learning_rate() * reshape(step, u.weight.shape());
}

}  // namespace

Rule MuonOptions::rule() const {
  constexpr int kMostIterations = 99;
  if (iterations < 1 || iterations > kMostIterations) {
    fail(ErrorKind::kInvalidArgument, "Muon: iterations is ", iterations, ", expected 1 to ",
         kMostIterations);
  }
  return {.name = "Muon",
          .settings = {{"learning_rate", learning_rate},
                       {"weight_decay", weight_decay},
                       {"momentum", momentum, Setting::kFraction},
                       {"epsilon", epsilon}},
          .slots = {{"momentum_buffer"}},
          .update = std::bind_front(muon_update, *this),
          .needs_matrices = true};
}

}  // namespace reel::optim
