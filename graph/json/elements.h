#pragma once

#include <string>
#include <string_view>

#include "reel/core/base/files/json.h"
#include "reel/core/tensor/tensor.h"
#include "reel/core/tensor/tensor_type.h"

// Numbers and tensors as JSON that reads back exactly, NaN and the infinities included.
namespace reel::internal {

std::string real_text(double value);
bool is_real(const Json& value);
double as_any_real(const Json& value, std::string_view role);

// One element as text, from its bytes, and the reverse, which adds its bytes to `bytes`.
std::string element_text_at(const void* element, DType dtype);
void append_element(const Json& value, DType dtype, std::string& bytes);

// A flat list, in row-major order.
std::string elements_text(const Tensor& tensor);
Tensor as_elements(const Json& list, const TensorType& type, Device device);

}  // namespace reel::internal
