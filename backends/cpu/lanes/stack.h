#pragma once

#include "reel/backends/cpu/kernel.h"

namespace reel::internal::cpu {

// An operand as `count` matrices that are evenly spaced. A vector counts as one row, and a number
// as a matrix of one element.
struct Stack {
  // The first `leading` axes count the matrices, and `suits` must hold.
  Stack(const Layout& layout, std::size_t leading);

  // Whether its leading axes merge, and each matrix is dense by rows or by columns.
  static bool suits(const Layout& layout);

  // Those of a call's inputs and then its results. The first input is a stack of matrices.
  static SmallVector<Stack, 5> all_of(const KernelCall& call);

  Stack transposed() const;

  DType dtype;
  std::int64_t count = 1;
  std::int64_t stride = 0;  // From one matrix to the next.
  std::int64_t rows = 1;
  std::int64_t columns = 1;
  std::int64_t row_stride = 1;
  std::int64_t column_stride = 1;
};

using Stacks = SmallVector<Stack, 5>;

}  // namespace reel::internal::cpu
