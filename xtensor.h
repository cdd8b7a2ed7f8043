#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include <xtensor/containers/xadapt.hpp>
#include <xtensor/views/xstrided_view.hpp>

#include "reel/core/tensor/host_memory.h"

// Between tensors and xtensor. Depend on //:xtensor to use it.
namespace reel {

// A read-only xtensor expression over the elements of `t`, whatever its strides, with no copy. It
// keeps them alive. T must be exactly the element type.
template <Element T>
auto xtensor_view(const Tensor& t) {
  const internal::HostElements elements = internal::host_elements(t, dtype_of<T>, "xtensor_view");
  auto flat =
      xt::adapt_smart_ptr(static_cast<const T*>(elements.base),
                          {static_cast<std::size_t>(elements.extent)}, std::make_shared<Tensor>(t));
  std::vector<std::size_t> shape(t.shape().begin(), t.shape().end());
  std::vector<std::ptrdiff_t> strides(elements.strides.begin(), elements.strides.end());
  // xtensor broadcasts an axis of extent 1 by its stride, which must be 0.
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) strides[axis] = 0;
  }
  return xt::strided_view(std::move(flat), std::move(shape), std::move(strides),
                          static_cast<std::size_t>(elements.offset), xt::layout_type::dynamic);
}

// A tensor with the values of any xtensor expression, evaluated straight into its storage.
template <typename Expression>
Tensor from_xtensor(const xt::xexpression<Expression>& expression) {
  using T = std::remove_cvref_t<typename Expression::value_type>;
  static_assert(Element<T>, "No dtype has this element type. Use xt::cast first.");
  const Expression& values = expression.derived_cast();
  const Shape shape(values.shape().begin(), values.shape().end());
  return internal::make_filled(dtype_of<T>, shape, [&](void* out) {
    std::copy_n(values.template cbegin<xt::layout_type::row_major>(), element_count(shape),
                static_cast<T*>(out));
  });
}

}  // namespace reel
