#include "tests/op_table/op_cases.h"

#include <sstream>

namespace reel::test {

Tensor OpCase::operator()(std::vector<Tensor> inputs) const {
  inputs.resize(5);
  return expression(inputs[0], inputs[1], inputs[2], inputs[3], inputs[4]);
}

std::vector<DType> OpCase::dtypes() const {
  using enum DType;
  std::vector<DType> list = {kF32, kF64};
  if ((traits & kNoHalves) == 0) list.insert(list.end(), {kF16, kBF16});
  if ((traits & kIntegers) != 0) list.insert(list.end(), {kU8, kI8, kU32, kI32, kI64});
  if ((traits & kComplex) != 0) list.insert(list.end(), {kComplex64, kComplex128});
  return list;
}

std::vector<DType> OpCase::reference_dtypes() const {
  std::vector<DType> list = dtypes();
  std::erase_if(list, [](DType dtype) {
    return dtype != DType::kF64 && dtype != DType::kI64 && dtype != DType::kComplex128;
  });
  return list;
}

std::vector<Tensor> OpCase::inputs(DType dtype, const Shape& examples) const {
  const Generator generator(7);
  const bool is_signed = (traits & kPositive) == 0 && dtype != DType::kU8 && dtype != DType::kU32;
  std::vector<Tensor> list;
  list.reserve(shapes.size());
  for (const Shape& own : shapes) {
    const Shape shape = internal::joined({examples, own});
    // Every step is exact, so each machine makes the same numbers.
    const auto draw = [&] {
      const Tensor size =
          0.25 + 1.5 * cast(rand(shape, generator, DType::kF32, Device::cpu()), DType::kF64);
      const Tensor negate = rand(shape, generator, DType::kF32, Device::cpu()) < 0.5;
      return is_signed ? where(negate, -size, size) : size;
    };
    const Tensor first = draw();
    const Tensor second = draw();
    if (is_complex(dtype)) {
      list.push_back(cast(make_complex(first, second), dtype));
    } else {
      list.push_back(cast(is_integer(dtype) ? 4 * first : first, dtype));
    }
    list.back() = list.back().to(default_device());
  }
  return list;
}

std::string OpCase::key(DType dtype) const {
  std::ostringstream text;
  text << name << '.' << dtype;
  return text.str();
}

const OpCases& op_cases() {
  static const OpCases cases = [] {
    OpCases all;
    for (const OpCases& rows :
         {elementwise_rows(), reduction_rows(), shaping_rows(), product_rows(), network_rows(),
          control_rows(), linalg_rows(), fourier_rows(), selection_rows()}) {
      all.insert(all.end(), rows.begin(), rows.end());
    }
    return all;
  }();
  return cases;
}

}  // namespace reel::test
