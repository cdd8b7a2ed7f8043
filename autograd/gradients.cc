#include "reel/autograd/gradients.h"

#include <algorithm>

#include "reel/core/base/fail.h"
#include "reel/core/dispatch/context.h"
#include "reel/core/ops.h"
#include "reel/core/ops/composite.h"
#include "reel/core/ops/statistics/moments.h"
#include "reel/core/tensor/tensor_data.h"

namespace reel {
namespace {

using internal::fail;
using internal::state_of;

using Scaling = Tensor (*)(const TensorOrScalar&, const TensorOrScalar&);

Gradients scaled(const Gradients& gradients, Scaling scale, const TensorOrScalar& by) {
  Gradients result;
  for (const auto& [variable, gradient] : gradients) {
    const Tensor wide = internal::widened(gradient);
    const TensorOrScalar local =
        by.is_scalar() ? by : cast(by.tensor(), wide.dtype()).to(wide.device());
    result.set(variable, cast(scale(wide, local), gradient.dtype()));
  }
  return result;
}

// The global norm, as the quotient of two numbers that are finite even where it is not.
struct ScaledNorm {
  explicit ScaledNorm(const Gradients& gradients) {
    DType dtype = DType::kF32;
    for (const auto& item : gradients)
      dtype = std::max(dtype, internal::real_dtype(item.gradient.dtype()));
    const Tensor zero = zeros(
        {}, dtype, gradients.empty() ? default_device() : gradients.begin()->gradient.device());
    const auto parts_of = [&](const Gradients::Item& item) {
      const Tensor wide = internal::widened(item.gradient);
      return cast(is_complex(wide.dtype()) ? abs(wide) : wide, dtype);
    };
    Tensor size = zero;
    for (const auto& item : gradients) size += sum(abs(parts_of(item))).to(zero.device());
    scale = internal::safe_scale(size);
    Tensor total = zero;
    for (const auto& item : gradients) {
      const Tensor parts = internal::chain(parts_of(item), scale.to(item.gradient.device()));
      total += sum(square(parts)).to(zero.device());
    }
    scaled = sqrt(total);
  }

  Tensor scaled;
  Tensor scale;
};

}  // namespace

Tensor Gradients::operator[](const Variable& variable) const {
  const auto found = positions_.find(&state_of(variable));
  if (found != positions_.end()) return items_[found->second].gradient;
  return zeros(variable.shape(), variable.dtype(), variable.device());
}

bool Gradients::contains(const Variable& variable) const {
  return positions_.contains(&state_of(variable));
}

void Gradients::set(const Variable& variable, const Tensor& gradient) {
  const TensorType expected{variable.dtype(), variable.shape()};
  if (const TensorType& given = internal::type_of(gradient); given != expected) {
    fail(internal::mismatch_kind(given, expected), "Gradients: Variable \"", variable.name(),
         "\" is ", expected, ", but its gradient ", given);
  }
  const auto [position, is_new] = positions_.emplace(&state_of(variable), items_.size());
  if (is_new) items_.push_back({variable, {}});
  // A graph can be differentiated later, and must then know that the history was dropped.
  const bool is_cut = internal::context.recorder != nullptr && internal::has_history(gradient);
  items_[position->second].gradient =
      is_cut ? stop_gradient(gradient) : internal::without_history(gradient);
}

Gradients operator+(const Gradients& a, const Gradients& b) {
  Gradients total = a;
  for (const auto& [variable, gradient] : b) {
    total.set(variable, a.contains(variable) ? a[variable] + gradient : gradient);
  }
  return total;
}

Gradients operator*(const Gradients& gradients, const TensorOrScalar& factor) {
  return scaled(gradients, operator*, factor);
}

Gradients operator*(const TensorOrScalar& factor, const Gradients& gradients) {
  return gradients * factor;
}

Gradients operator/(const Gradients& gradients, const TensorOrScalar& divisor) {
  return scaled(gradients, operator/, divisor);
}

Tensor global_norm(const Gradients& gradients) {
  const ScaledNorm norm(gradients);
  return norm.scaled / norm.scale;
}

Gradients clip_by_norm(const Gradients& gradients, const TensorOrScalar& max_norm) {
  if (max_norm.is_scalar() && !(max_norm.scalar().real() >= 0)) {
    fail(ErrorKind::kInvalidArgument, "clip_by_norm: the limit is ", max_norm.scalar(),
         ", expected 0 or more");
  }
  const ScaledNorm norm(gradients);
  const Tensor fits = norm.scaled / norm.scale <= max_norm;
  // Two factors, since their product may be too small to represent.
  const Tensor first = where(fits, 1, norm.scale);
  const Tensor second = where(fits, 1, max_norm / norm.scaled);
  // A zero stays zero whatever the factor is, so a plan can leave a sparse gradient sparse.
  const auto times = [](const Tensor& x, const Tensor& factor) {
    return internal::chain(x, cast(factor, x.dtype()).to(x.device()));
  };
  Gradients clipped;
  for (const auto& [variable, gradient] : gradients) {
    const Tensor wide = internal::widened(gradient);
    clipped.set(variable, cast(times(times(wide, first), second), gradient.dtype()));
  }
  return clipped;
}

}  // namespace reel
