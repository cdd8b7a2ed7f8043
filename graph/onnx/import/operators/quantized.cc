// The operators on 8-bit integers that ONNX Runtime's quantiser writes. An integer q stands for the
// real number (q - zero point) * scale.

#include "reel/graph/onnx/import/operators/quantized.h"

#include <functional>

#include "reel/core/ops.h"
#include "reel/core/ops/composite.h"
#include "reel/graph/onnx/import/operators.h"
#include "reel/graph/onnx/import/operators/images.h"

namespace reel::internal::onnx {
namespace {

using Product = std::function<Tensor(const Tensor& a, const Tensor& b)>;

// A scale or a zero point, shaped to broadcast with `x`. It is for the whole of `x`, for each
// position of `axis`, or with a `block` for each run of that many positions.
Tensor spread_over(const Tensor& setting, const Tensor& x, std::int64_t axis,
                   std::int64_t block = 0) {
  if (setting.size() == 1) return reshape(setting, {});
  axis = resolve_axis("quantisation", axis, x.rank());
  if (block > 0)
    return broadcast_to(slice(repeat(setting, block, axis), axis, 0, x.size(axis)), x.shape());
  return reshape(setting, with_extent(repeated(x.rank(), 1), axis, x.size(axis)));
}

// The integers of `q` less the zero point that is input `zero`, if there is one, as f32.
Tensor centred(NodeCall& call, const Tensor& q, std::size_t zero, std::int64_t axis = 1,
               std::int64_t block = 0) {
  check_domain(call.type(), Domain::kIntegers, q.dtype());
  const Tensor whole = cast(q, DType::kF32);
  return call.has(zero) ? whole - cast(spread_over(call[zero], q, axis, block), DType::kF32)
                        : whole;
}

// `steps` rounded, moved by the zero point, and saturated.
Tensor to_integers(const Tensor& steps, const Tensor& zero_point) {
  if (item_size(zero_point.dtype()) != 1 || !is_integer(zero_point.dtype()))
    refuse("Reel quantises to 8-bit integers, and not to ", zero_point.dtype());
  return cast(round(steps) + cast(zero_point, steps.dtype()), zero_point.dtype());
}

Tensor quantize(NodeCall& call) {
  // These bear only on 8-bit floats, and on halves, which Reel divides as f32.
  call.flag("saturate");
  call.integer_or("precision", 0);
  const std::int64_t axis = call.integer_or("axis", 1);
  const std::int64_t block = call.integer_or("block_size", 0);
  const std::int64_t number = call.integer_or("output_dtype", 0);
  const Tensor x = cast(call[0], DType::kF32);
  const Tensor zero =
      call.has(2) ? spread_over(call[2], x, axis, block)
                  : zeros({}, number == 0 ? DType::kU8 : dtype_numbered(number), x.device());
  return to_integers(x / cast(spread_over(call[1], x, axis, block), DType::kF32), zero);
}

Tensor dequantize(NodeCall& call) {
  const std::int64_t axis = call.integer_or("axis", 1);
  const std::int64_t block = call.integer_or("block_size", 0);
  const std::int64_t number = call.integer_or("output_dtype", 0);
  const Tensor real = centred(call, call[0], 2, axis, block) *
                      cast(spread_over(call[1], call[0], axis, block), DType::kF32);
  return cast(real, number == 0 ? call[1].dtype() : dtype_numbered(number));
}

// A product of whole numbers up to `a_bound` and `b_bound` in size, with `depth` terms to a sum, as
// exact i32. The kernels for floats are the fast ones, so a factor is split into digits until no
// sum can pass what an f32 holds exactly.
Tensor exact_product(const Product& product, const Tensor& a, const Tensor& b, double depth,
                     double a_bound = 255, double b_bound = 255) {
  constexpr double kBase = 16;
  if (depth * a_bound * b_bound <= 0x1p24) return cast(product(a, b), DType::kI32);
  if (a_bound <= kBase && b_bound <= kBase)
    refuse("a sum of ", depth, " products of integers is too long");
  if (a_bound <= kBase)
    return exact_product([&](const Tensor& y, const Tensor& x) { return product(x, y); }, b, a,
                         depth, b_bound, a_bound);
  const Tensor high = floor(a / kBase);
  return kBase * exact_product(product, high, b, depth, kBase, b_bound) +
         exact_product(product, a - kBase * high, b, depth, kBase, b_bound);
}

Tensor eight_bits(NodeCall& call, std::size_t i) {
  if (!is_integer(call[i].dtype()) || item_size(call[i].dtype()) != 1)
    refuse("its input ", i, " is ", call[i].dtype(), ", expected 8-bit integers");
  return call[i];
}

// A setting of a matrix product may be for each row of the left factor, or each column of the right
// one.
Tensor for_factor(const Tensor& setting, const Tensor& factor, std::int64_t axis) {
  return setting.rank() > 1 ? setting : spread_over(setting, factor, axis);
}

Tensor integer_product(NodeCall& call, const Tensor& a, std::size_t a_zero, const Tensor& b,
                       std::size_t b_zero) {
  const auto factor = [&](const Tensor& q, std::size_t zero, std::int64_t axis) {
    return cast(q, DType::kF32) -
           (call.has(zero) ? TensorOrScalar(cast(for_factor(call[zero], q, axis), DType::kF32))
                           : 0);
  };
  return exact_product(matmul, factor(a, a_zero, -2), factor(b, b_zero, -1),
                       static_cast<double>(a.size(-1)));
}

Tensor integer_convolution(NodeCall& call, std::size_t x, std::size_t x_zero, std::size_t weight,
                           std::size_t weight_zero) {
  const Product convolve = [&](const Tensor& image, const Tensor& kernels) {
    return convolution_of(call, image, kernels, {});
  };
  return exact_product(convolve, centred(call, eight_bits(call, x), x_zero),
                       centred(call, eight_bits(call, weight), weight_zero, 0),
                       static_cast<double>(fans(call[weight].shape()).in));
}

Tensor as_f32(const Tensor& x) { return cast(x, DType::kF32); }

// From sums of products, each in units of `scale`, to the result whose scale and zero point are the
// inputs from `first` on.
Tensor requantized(NodeCall& call, const Tensor& sums, const Tensor& scale, std::size_t first) {
  return to_integers(as_f32(sums) * (scale / as_f32(reshape(call[first], {}))),
                     reshape(call[first + 1], {}));
}

Tensor linear_product(NodeCall& call) {
  const Tensor scale =
      as_f32(for_factor(call[1], call[0], -2)) * as_f32(for_factor(call[4], call[3], -1));
  return requantized(call, integer_product(call, eight_bits(call, 0), 2, eight_bits(call, 3), 5),
                     scale, 6);
}

Tensor linear_convolution(NodeCall& call) {
  Tensor sums = integer_convolution(call, 0, 2, 3, 5);
  if (call.has(8)) sums += spread_over(call[8], sums, 1);
  return requantized(call, sums, reshape(call[1], {}) * spread_over(call[4], sums, 1), 6);
}

// Without a scale for its result, it gives floats.
Tensor linear_gemm(NodeCall& call) {
  const auto factor = [&](std::size_t i, const char* flips) {
    return call.flag(flips) ? transpose(eight_bits(call, i)) : eight_bits(call, i);
  };
  Tensor sums = integer_product(call, factor(0, "transA"), 2, factor(3, "transB"), 5);
  if (call.has(6)) sums += broadcast_to(call[6], sums.shape());
  const Tensor scale =
      call.real_or("alpha", 1) * reshape(call[1], {}) * spread_over(call[4], sums, 1);
  return call.has(7) ? requantized(call, sums, scale, 7) : as_f32(sums) * scale;
}

// The real numbers of the input `first`, whose scale and zero point follow it.
Tensor real_input(NodeCall& call, std::size_t first) {
  return centred(call, call[first], first + 2) * reshape(call[first + 1], {});
}

// `y` for the scale and the zero point that are the inputs from `first` on.
Tensor integer_output(NodeCall& call, const Tensor& y, std::size_t first) {
  return to_integers(y / reshape(call[first], {}), call.has(first + 1)
                                                       ? reshape(call[first + 1], {})
                                                       : zeros({}, call[0].dtype(), y.device()));
}

auto of_one_input(Tensor (*f)(NodeCall& call, const Tensor& x)) {
  return [f](NodeCall& call) { return integer_output(call, f(call, real_input(call, 0)), 3); };
}

auto of_two_inputs(auto f) {
  return [f](NodeCall& call) {
    return integer_output(call, f(real_input(call, 0), real_input(call, 3)), 6);
  };
}

// `pool` of an image whose channels may be its last axis.
template <typename Pool>
Tensor with_channels_first(NodeCall& call, const Tensor& x, Pool pool) {
  return call.flag("channels_last") ? moveaxis(pool(moveaxis(x, -1, 1)), 1, -1) : pool(x);
}

Tensor linear_softmax(NodeCall& call, const Tensor& x) {
  const std::int64_t axis = call.axis(-1);
  return call.attribute<std::int64_t>("opset") >= 13
             ? softmax(x, axis)
             : reshape(softmax(flatten(x, axis)), x.shape());
}

Tensor linear_concat(NodeCall& call) {
  std::vector<Tensor> parts;
  for (std::size_t i = 2; i < call.input_count(); i += 3) parts.push_back(real_input(call, i));
  return integer_output(call, concat(parts, call.attribute<std::int64_t>("axis")), 0);
}

}  // namespace

// The range always takes in 0. A tensor of zeros gets the scale 1, as in ONNX Runtime.
Outputs quantized_by_range(const Tensor& x) {
  const Tensor lowest = minimum(min(x), 0);
  const Tensor range = maximum(max(x), 0) - lowest;
  const Tensor scale = where(range == 0, 1, range / 255);
  const Tensor zero = cast(round(-lowest / scale), DType::kU8);
  return {to_integers(x / scale, zero), scale, zero};
}

Operators quantized_operators() {
  return {
      {"ConvInteger", 10, [](NodeCall& call) { return integer_convolution(call, 0, 2, 1, 3); }},
      {"DequantizeLinear", 10, dequantize},
      {"DynamicQuantizeLinear", 11, [](NodeCall& call) { return quantized_by_range(call[0]); }},
      {"MatMulInteger", 10,
       [](NodeCall& call) {
         return integer_product(call, eight_bits(call, 0), 2, eight_bits(call, 1), 3);
       }},
      {"QLinearConv", 10, linear_convolution},
      {"QLinearMatMul", 10, linear_product},
      {"QuantizeLinear", 10, quantize},

      // ONNX Runtime's own.
      {"com.microsoft.QGemm", 0, linear_gemm},
      {"com.microsoft.QLinearAdd", 0, of_two_inputs(std::plus())},
      {"com.microsoft.QLinearAveragePool", 0, of_one_input([](NodeCall& call, const Tensor& x) {
         return with_channels_first(
             call, x, [&](const Tensor& image) { return average_pool_of(call, image); });
       })},
      {"com.microsoft.QLinearConcat", 0, linear_concat},
      {"com.microsoft.QLinearGlobalAveragePool", 0,
       of_one_input([](NodeCall& call, const Tensor& x) {
         return with_channels_first(call, x, [](const Tensor& image) {
           return mean(image, axes_from(std::min<std::int64_t>(2, image.rank()), image.rank()),
                       /*keepdims=*/true);
         });
       })},
      {"com.microsoft.QLinearLeakyRelu", 0, of_one_input([](NodeCall& call, const Tensor& x) {
         return leaky_relu(x, call.real_or("alpha", 0.01F));
       })},
      {"com.microsoft.QLinearMul", 0, of_two_inputs(std::multiplies())},
      {"com.microsoft.QLinearSigmoid", 0,
       of_one_input([](NodeCall&, const Tensor& x) { return sigmoid(x); })},
      {"com.microsoft.QLinearSoftmax", 0, of_one_input(linear_softmax)},
      {"com.microsoft.QLinearWhere", 0,
       [](NodeCall& call) {
         return integer_output(call, where(call[0], real_input(call, 1), real_input(call, 4)), 7);
       }},
  };
}

}  // namespace reel::internal::onnx
