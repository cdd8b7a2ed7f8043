#include "reel/training/nn/layers/convolution.h"

#include <string>
#include <type_traits>

#include "reel/core/ops/nn/windows.h"
#include "reel/training/nn/layers/building.h"

namespace reel::internal {
namespace {

using namespace nn;

template <typename Options>
constexpr bool kIsTransposed = std::is_same_v<Options, ConvTransposeLayerOptions>;

template <typename Options>
std::string layer_name(int rank) {
  return to_text(kIsTransposed<Options> ? "ConvTranspose" : "Conv", rank, 'd');
}

template <typename Options>
Shape weight_shape(int rank, std::int64_t inputs, std::int64_t outputs, const Axes& kernel,
                   const Options& options) {
  const std::string name = layer_name<Options>(rank);
  const Windows windows(name, rank, kernel, options.stride, options.padding, options.dilation);
  for (const std::int64_t channels : sizes(name, {inputs, outputs}))
    check_divides(name, channels, "channels", options.groups, "groups");
  if (kIsTransposed<Options>) std::swap(inputs, outputs);
  return joined({{outputs, inputs / options.groups}, windows.size});
}

}  // namespace

template <int kRank, typename Options>
Convolution<kRank, Options>::Convolution(std::int64_t inputs, std::int64_t outputs,
                                         const Axes& kernel, const Options& options)
    : weight_(this->register_parameter(
          "weight", default_weight(weight_shape(kRank, inputs, outputs, kernel, options)))),
      options_(options) {
  if (options.bias)
    bias_ = this->register_parameter("bias", uniform_for_fan({outputs}, fans(weight_.shape()).in));
  this->describe(to_text(layer_name<Options>(kRank), '(', inputs, ", ", outputs, ", ",
                         sub_shape(weight_.shape(), 2, kRank + 2), ')'));
}

template <int kRank, typename Options>
Tensor Convolution<kRank, Options>::operator()(const Tensor& x) const {
  const LayerScope scope(*this);
  const Options& o = options_;
  const Tensor bias = if_any(bias_);
  if constexpr (kIsTransposed<Options>) {
    const ConvTransposeOptions all{o.stride, o.padding, o.output_padding, o.dilation, o.groups};
    return kRank == 1 ? conv_transpose1d(x, weight_, bias, all)
                      : conv_transpose2d(x, weight_, bias, all);
  } else {
    const ConvOptions all{o.stride, o.padding, o.dilation, o.groups, o.padding_mode};
    if (kRank == 1) return conv1d(x, weight_, bias, all);
    return kRank == 2 ? conv2d(x, weight_, bias, all) : conv3d(x, weight_, bias, all);
  }
}

template class Convolution<1, ConvLayerOptions>;
template class Convolution<2, ConvLayerOptions>;
template class Convolution<3, ConvLayerOptions>;
template class Convolution<1, ConvTransposeLayerOptions>;
template class Convolution<2, ConvTransposeLayerOptions>;

}  // namespace reel::internal
