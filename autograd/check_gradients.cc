#include "reel/autograd/check_gradients.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>

#include "reel/autograd/transforms.h"
#include "reel/core/base/fail.h"
#include "reel/core/dispatch/no_grad.h"
#include "reel/core/ops.h"
#include "reel/core/ops/statistics/random.h"
#include "reel/core/tensor/generator.h"

namespace reel::internal {
namespace {

constexpr const char* kName = "check_gradients";

// Every floating-point number in the leaves, as one f64 vector.
Tensor as_vector(const Leaves& leaves) {
  std::vector<Tensor> parts = {zeros({0}, DType::kF64, Device::cpu())};
  for (const Tensor& leaf : leaves.tensors) {
    const Tensor x = leaf.to(Device::cpu());
    if (is_inexact(x.dtype())) parts.push_back(flatten(cast(real(x), DType::kF64)));
    if (is_complex(x.dtype())) parts.push_back(flatten(cast(imag(x), DType::kF64)));
  }
  return concat(parts);
}

double number(const Tensor& x) { return x.item<double>(); }

class Checker {
 public:
  Checker(const Leaves& point, const GradientCheckOptions& options)
      : point_(point), checks_forward_(options.forward) {
    bool is_single = false;
    for (const Tensor& x : point.tensors) {
      if (is_half(x.dtype())) {
        fail(ErrorKind::kDTypeMismatch, kName, ": ", x.dtype(), " is too coarse; cast to f64");
      }
      is_single |= real_dtype(x.dtype()) == DType::kF32;
    }
    epsilon_ = is_single ? 0x1p-23 : 0x1p-52;
    step_ = options.step.value_or(is_single ? 5e-3 : 1e-5);
    tolerance_ = options.tolerance.value_or(is_single ? 1e-2 : 1e-6);
    if (options.order < 1 || !(step_ > 0) || !(tolerance_ >= 0)) {
      fail(ErrorKind::kInvalidArgument, kName, ": the order is ", options.order, ", the step ",
           step_, " and the tolerance ", tolerance_, ", expected positive numbers");
    }
  }

  // `subject` says what `f` is, for an error.
  void check(const FlatFunction& f, int order, const std::string& subject) const {
    const Linearization at(kName, f, point_);
    const Leaves value = at.value();
    const Leaves direction = random_like(point_);
    const Leaves weights = random_like(value);
    const Tensor slope =
        (as_vector(f(moved(direction, step_))) - as_vector(f(moved(direction, -step_)))) /
        (2 * step_);
    // The differences are themselves off by rounding, and by the function's curvature.
    const double allowed = tolerance_ * number(norm(slope)) +
                           16 * epsilon_ / step_ * number(norm(as_vector(value))) +
                           10 * step_ * step_;
    const auto compare = [&](const char* mode, double error, double given, double expected) {
      if (error <= allowed) return;
      fail(ErrorKind::kGradient, kName, ": ", mode, " mode on ", subject, " gives ", given,
           " along a random direction, but finite differences give ", expected, "; the error is ",
           error, " and may be ", allowed,
           "; where the function bends sharply, try a smaller .step");
    };

    const double expected = number(dot(as_vector(weights), slope));
    const double pulled = number(dot(as_vector(at.pull_back(weights)), as_vector(direction)));
    compare("reverse", std::abs(pulled - expected), pulled, expected);
    if (checks_forward_) {
      const Tensor pushed = as_vector(at.push_forward(direction));
      compare("forward", number(norm(pushed - slope)), number(dot(as_vector(weights), pushed)),
              expected);
    }
    if (order == 1) return;

    check([&](const Leaves& x) { return Linearization(kName, f, x).pull_back(weights); }, order - 1,
          "the reverse derivative of " + subject);
    if (!checks_forward_) return;
    check([&](const Leaves& x) { return Linearization(kName, f, x).push_forward(direction); },
          order - 1, "the forward derivative of " + subject);
  }

 private:
  Leaves random_like(Leaves leaves) const {
    for (Tensor& x : leaves.tensors) {
      const auto draw = [&] {
        return 2 * rand(x.shape(), generator_, DType::kF64, Device::cpu()) - 1;
      };
      const Tensor first = draw();
      x = cast(is_complex(x.dtype()) ? make_complex(first, draw()) : first, x.dtype())
              .to(x.device());
    }
    return leaves;
  }

  Leaves moved(const Leaves& direction, double distance) const {
    Leaves leaves = point_;
    for (std::size_t i = 0; i < leaves.tensors.size(); ++i) {
      leaves.tensors[i] += distance * direction.tensors[i];
    }
    return leaves;
  }

  const Leaves& point_;
  bool checks_forward_;
  double epsilon_;
  double step_;
  double tolerance_;
  Generator generator_;
};

}  // namespace

void check_flat_gradients(const FlatFunction& f, const Leaves& point,
                          const GradientCheckOptions& options) {
  // Every call makes the same random draws.
  const Generator& draws = default_generator();
  const FlatFunction repeatable = [&, position = draws.position()](const Leaves& x) {
    draws.reset(draws.seed(), position);
    return f(x);
  };
  const NoGrad no_grad;
  Checker(point, options).check(repeatable, options.order, "the function");
}

}  // namespace reel::internal
