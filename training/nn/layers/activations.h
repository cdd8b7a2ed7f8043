#pragma once

#include "reel/core/ops/nn/activations.h"
#include "reel/core/ops/trigonometry.h"
#include "reel/training/nn/module.h"

namespace reel {
namespace internal {

template <typename Self, Tensor (*kFunction)(const Tensor&)>
class Activation : public nn::Cloneable<Self> {
 public:
  Tensor operator()(const Tensor& x) const { return kFunction(x); }
};

}  // namespace internal

// The functions of the same names, as modules. A Sequential takes any other as it is.
namespace nn {

class Gelu : public internal::Activation<Gelu, gelu> {};
class Relu : public internal::Activation<Relu, relu> {};
class Relu6 : public internal::Activation<Relu6, relu6> {};
class Sigmoid : public internal::Activation<Sigmoid, sigmoid> {};
class Silu : public internal::Activation<Silu, silu> {};
class Tanh : public internal::Activation<Tanh, tanh> {};

// Gives its input back, in the place of a layer that is not wanted.
class Identity : public Cloneable<Identity> {
 public:
  Tensor operator()(const Tensor& x) const { return x; }
};

class Elu : public Cloneable<Elu> {
 public:
  explicit Elu(double alpha = 1);
  Tensor operator()(const Tensor& x) const { return elu(x, alpha_); }

 private:
  double alpha_;
};

class LeakyRelu : public Cloneable<LeakyRelu> {
 public:
  explicit LeakyRelu(double negative_slope = 0.01);
  Tensor operator()(const Tensor& x) const { return leaky_relu(x, negative_slope_); }

 private:
  double negative_slope_;
};

}  // namespace nn
}  // namespace reel
