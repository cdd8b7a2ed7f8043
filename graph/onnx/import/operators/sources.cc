// Operators that make a tensor from settings and shapes.

#include <algorithm>

#include "reel/core/ops.h"
#include "reel/graph/onnx/import/operators.h"

namespace reel::internal::onnx {
namespace {

// A model is traced on the CPU, and moved afterwards.
constexpr Device kCpu = Device::cpu();

Tensor given_constant(NodeCall& call) {
  if (call.has_attribute("value_int"))
    return scalar(call.attribute<std::int64_t>("value_int"), kCpu);
  if (call.has_attribute("value_float")) return scalar(call.attribute<float>("value_float"), kCpu);
  if (call.has_attribute("value_ints")) {
    const Shape& list = call.attribute<Shape>("value_ints");
    return tensor(std::span<const std::int64_t>(list), {std::ssize(list)}, kCpu);
  }
  if (call.has_attribute("value_floats")) {
    const auto& list = call.attribute<std::vector<float>>("value_floats");
    return tensor(list, {std::ssize(list)}, kCpu);
  }
  if (!call.has_attribute("value")) call.finish();
  return call.attribute<Tensor>("value");
}

// As an op, and not as data, so that it can follow a named dimension.
Tensor extent(std::int64_t size) { return constant("Shape", size, DType::kI64, kCpu); }

Tensor shape_of(NodeCall& call) {
  const Tensor x = call[0];
  const auto bound = [&](std::int64_t axis) {
    return std::clamp<std::int64_t>(axis < 0 ? axis + x.rank() : axis, 0, x.rank());
  };
  const std::int64_t end = bound(call.integer_or("end", x.rank()));
  std::vector<Tensor> extents;
  for (std::int64_t axis = bound(call.integer_or("start", 0)); axis < end; ++axis)
    extents.push_back(extent(x.size(axis)));
  return extents.empty() ? zeros({0}, DType::kI64, kCpu) : stack(extents);
}

Tensor constant_of_shape(NodeCall& call) {
  const Tensor value =
      call.has_attribute("value") ? call.attribute<Tensor>("value") : scalar(0.0F, kCpu);
  return broadcast_to(reshape(value, {}), call.integers(0));
}

Tensor eye_like(NodeCall& call) {
  const Tensor x = call[0];
  if (x.rank() != 2) refuse("its input has shape ", x.shape(), ", expected a matrix");
  const DType dtype = dtype_numbered(call.integer_or("dtype", number_of(x.dtype())));
  return eye(x.size(0), x.size(1), call.integer_or("k", 0), dtype, kCpu);
}

}  // namespace

Operators source_operators() {
  return {
      {"Constant", 1, given_constant},
      {"ConstantOfShape", 9, constant_of_shape},
      {"EyeLike", 9, eye_like},
      {"Range", 11,
       [](NodeCall& call) {
         return arange(call.number(0), call.number(1), call.number(2), call[0].dtype(), kCpu);
       }},
      {"Shape", 1, shape_of},
      {"Size", 1, [](NodeCall& call) { return extent(call[0].size()); }},
  };
}

}  // namespace reel::internal::onnx
