#pragma once

#include <optional>

#include "reel/autograd/callable.h"

namespace reel {

// For `check_gradients`.
struct GradientCheckOptions {
  int order = 2;        // The highest derivative to check.
  bool forward = true;  // Whether to check forward mode as well as reverse.
  // Of the finite differences, and of the error relative to them. Unless given, they are 1e-5 and
  // 1e-6 in f64, and 5e-3 and 1e-2 in f32, which finds only gross errors.
  std::optional<double> step = {};
  std::optional<double> tolerance = {};
};

namespace internal {
void check_flat_gradients(const FlatFunction& f, const Leaves& point,
                          const GradientCheckOptions& options);
}  // namespace internal

// Compares the derivatives of `f` at `x` with finite differences, along one random direction, and
// then does the same for those derivatives. Throws kGradient, with both figures, where they differ.
// `x` is as for `vjp`, and must not lie on a kink.
template <typename Function = internal::UnaryFunction, typename X>
void check_gradients(const Function& f, const X& x, const GradientCheckOptions& options = {}) {
  using namespace internal;
  check_flat_gradients(flatten_first<Plain<X>>(f), leaves_of<Plain<X>>(x), options);
}

}  // namespace reel
