// Every product routine, at every edge of its tiles, against three plain loops. The operands are
// small integers, so any order of summation is exact.

#include "tests/support.h"

namespace reel {
namespace {

Tensor small_integers(const Shape& shape, DType dtype) {
  return cast(cast(9 * rand(shape), DType::kI32) - 4, dtype);
}

// The same values, stored by columns.
Tensor column_major(const Tensor& x) { return transpose(contiguous(transpose(x))); }

void check_product(std::int64_t rows, std::int64_t depth, std::int64_t columns, DType dtype) {
  if (!device_has(dtype)) return;
  SCOPED_TRACE(testing::Message() << Shape({rows, depth, columns}) << dtype);
  const Tensor a = small_integers({rows, depth}, dtype);
  const Tensor b = small_integers({depth, columns}, dtype);
  const std::vector<double> left = values(a);
  const std::vector<double> right = values(b);
  std::vector<double> expected(rows * columns);
  for (std::int64_t i = 0; i < rows; ++i) {
    for (std::int64_t k = 0; k < depth; ++k) {
      const double factor = left[i * depth + k];
      const double* from = &right[k * columns];
      double* to = &expected[i * columns];
      for (std::int64_t j = 0; j < columns; ++j) to[j] += factor * from[j];
    }
  }
  for (const Tensor& x : {a, column_major(a)}) {
    for (const Tensor& y : {b, column_major(b)}) ASSERT_TRUE(near(matmul(x, y), expected));
  }
  const Tensor bias = small_integers({columns}, dtype);
  const auto affine = compile([&](const Tensor& x, const Tensor& w) { return linear(x, w, bias); });
  ASSERT_TRUE(near(affine(a, transpose(b)) - bias, expected));
}

TEST(Products, SmallAndThin) {
  for (const DType dtype : {DType::kF32, DType::kF64}) {
    for (const int rows : {1, 2, 3, 5, 6, 7, 16}) {
      for (const int depth : {0, 1, 3, 8, 21}) {
        for (const int columns : {1, 3, 8, 13, 16, 33, 50, 64, 67})
          check_product(rows, depth, columns, dtype);
      }
    }
  }
}

TEST(Products, InSeveralBlocks) {
  for (const DType dtype : {DType::kF32, DType::kF64, DType::kI32}) {
    check_product(1, 301, 530, dtype);
    check_product(7, 1100, 19, dtype);
    check_product(200, 9, 70, dtype);
    check_product(530, 301, 1, dtype);
    check_product(70, 601, 1, dtype);
    check_product(70, 301, 131, dtype);
  }
}

TEST(Products, Large) {
  check_product(401, 270, 390, DType::kF32);
  check_product(130, 530, 67, DType::kF64);
}

TEST(Products, BatchesBroadcast) {
  const Tensor a = small_integers({2, 1, 4, 5}, DType::kF32);
  const Tensor b = small_integers({3, 5, 6}, DType::kF32);
  EXPECT_TRUE(matches(matmul(a, b), sum(expand_dims(a, -1) * expand_dims(b, -3), -2)));
}

TEST(Products, NanAndInfinityStayInTheirRowAndColumn) {
  const Tensor a = where(arange(7 * 3) == 0, kNan, 1.0);
  const Tensor b = where(arange(3 * 5) == 4, kInf, 1.0);
  const Tensor product = matmul(reshape(a, {7, 3}), reshape(b, {3, 5}));
  EXPECT_TRUE(near(slice(product, 0, 0, 2), {kNan, kNan, kNan, kNan, kNan, 3, 3, 3, 3, kInf}));
}

// Taken from left to right, the first product would have 2^40 elements.
TEST(Products, EinsumPicksACheapOrder) {
  const Tensor column = ones({1 << 20, 2});
  const Tensor row = transpose(column);
  EXPECT_TRUE(matches(einsum("ab,bc,cd->ad", column, row, column), full({1 << 20, 2}, 0x1p21)));

  // Twelve operands are past the reach of a full search.
  std::vector<Tensor> ring;
  for (int i = 0; i < 6; ++i) ring.insert(ring.end(), {column * 0x1p-21, row});
  EXPECT_TRUE(near(einsum("ab,bc,cd,de,ef,fg,gh,hi,ij,jk,kl,la", ring), {1}, 1e-6));
}

}  // namespace
}  // namespace reel
