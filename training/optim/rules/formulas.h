#pragma once

#include <functional>
#include <limits>

#include "reel/core/ops.h"
#include "reel/training/optim/rule.h"

// What the built-in rules share.
namespace reel::internal {

// `f` of the real parts and of the imaginary ones, since a rule takes a complex number for two
// real ones.
template <typename Function>
Tensor by_parts(const Tensor& a, const Tensor& b, Function f) {
  return is_complex(a.dtype()) ? make_complex(f(real(a), real(b)), f(imag(a), imag(b))) : f(a, b);
}

inline Tensor squared_parts(const Tensor& x) { return by_parts(x, x, std::multiplies()); }

// The gradient plus `decay` times the weight. A decay of 0 adds nothing, even to an infinity.
inline Tensor decayed_gradient(const optim::Update& u, const Tensor& decay) {
  return where(decay == 0, u.gradient, u.gradient + decay * u.weight);
}

// Shrinks the weight by `decay` times the learning rate. With a decay of 0 a plan leaves it alone.
inline void decay_weight(optim::Update& u, const Tensor& decay) {
  u.weight = where(decay != 0, u.weight - u.learning_rate() * decay * u.weight, u.weight);
}

// Counts the step in the slot "step", which stops short of overflowing.
inline void count_step(const optim::Update& u) {
  u.slot("step") = minimum(u.slot("step"), std::numeric_limits<std::int32_t>::max() - 1) + 1;
}

// 1 - beta^step, by which an average that began at zero falls short.
inline Tensor start_up_bias(const optim::Update& u, std::string_view beta) {
  const Tensor rate = real(u.setting(beta));
  return 1 - pow(rate, cast(u.slot("step"), rate.dtype()));
}

}  // namespace reel::internal
