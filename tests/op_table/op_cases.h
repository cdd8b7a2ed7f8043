#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "reel/reel.h"

namespace reel::test {

enum Traits : std::uint8_t {
  kPositive = 1,      // The inputs must be.
  kIntegers = 2,      // It takes the integer dtypes too.
  kComplex = 4,       // It takes the complex ones too.
  kNoHalves = 8,      // It takes neither f16 nor bf16.
  kWidensBytes = 16,  // It gives 32-bit results for 8-bit integers.
  kPlanOnly = 32,     // It uses an op that only a pass makes, and that no file may hold.
  kNoOnnx = 64,       // It or its gradient uses an op that ONNX lacks.
  kNumbers = kIntegers | kComplex,
  kTotals = kNumbers | kWidensBytes,
};

// One use of some ops. Each case goes through every check of op_table_test.cc.
struct OpCase {
  using Input = const Tensor&;

  std::string name;
  std::vector<Shape> shapes;
  std::function<Tensor(Input a, Input b, Input c, Input d, Input e)> expression;
  // The same in Python, of NumPy arrays. ../golden/update stores its values.
  std::string reference;
  int traits = 0;

  Tensor operator()(std::vector<Tensor> inputs) const;
  std::vector<DType> dtypes() const;
  // Those of them that the reference is evaluated in: the widest of each kind.
  std::vector<DType> reference_dtypes() const;
  // Values that stay clear of zero and of one another, where ops have kinks. With `examples`, each
  // has a first axis of that extent more.
  std::vector<Tensor> inputs(DType dtype, const Shape& examples = {}) const;
  // The name of the reference's values in the golden file.
  std::string key(DType dtype) const;
};

// An expression of the inputs a, b, c, d and e.
#define OP(...)                                                          \
  []([[maybe_unused]] OpCase::Input a, [[maybe_unused]] OpCase::Input b, \
     [[maybe_unused]] OpCase::Input c, [[maybe_unused]] OpCase::Input d, \
     [[maybe_unused]] OpCase::Input e) -> Tensor { return __VA_ARGS__; }

using OpCases = std::vector<OpCase>;

const OpCases& op_cases();

// One for each file of rows.
OpCases elementwise_rows();
OpCases reduction_rows();
OpCases shaping_rows();
OpCases product_rows();
OpCases network_rows();
OpCases control_rows();
OpCases linalg_rows();
OpCases fourier_rows();
OpCases selection_rows();

}  // namespace reel::test
