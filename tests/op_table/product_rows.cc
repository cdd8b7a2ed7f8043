#include "reel/core/dispatch/apply.h"
#include "reel/core/ir/primitives.h"
#include "reel/graph/fused/matmul_add.h"
#include "tests/op_table/op_cases.h"

namespace reel::test {
namespace {

OpCase einsum_row(const std::string& name, const std::string& equation,
                  const std::vector<Shape>& shapes) {
  const auto expression = [equation, count = shapes.size()](const auto&... inputs) {
    std::vector<Tensor> operands = {inputs...};
    operands.resize(count);
    return einsum(equation, operands);
  };
  const std::string operands = std::string("a,b,c,d,e").substr(0, 2 * shapes.size() - 1);
  return {"einsum_" + name, shapes, expression, "np.einsum('" + equation + "', " + operands + ")"};
}

// Two rows of one Q4_0 block each. The first is -8 up to 7 and down again, and the second half
// that.
StoredTensor two_blocks(const Tensor& beside) {
  std::vector<std::uint8_t> bytes;
  for (const std::uint8_t unit : {0x3C, 0x38}) {
    bytes.insert(bytes.end(), {0, unit});
    for (int i = 0; i < 16; ++i) bytes.push_back(i | (15 - i) << 4);
  }
  return {tensor(bytes, {2, 18}, beside.device()), Quantization::kQ4_0};
}

}  // namespace

OpCases product_rows() {
  OpCases rows = {
      {"matmul", {{7, 5}, {5, 9}}, OP(matmul(a, b)), "a @ b"},
      {"matmul_row", {{5}, {5, 9}}, OP(matmul(a, b)), "a @ b"},
      {"matmul_column", {{4, 5}, {5}}, OP(matmul(a, b)), "a @ b"},
      {"matmul_outer", {{4, 1}, {1, 9}}, OP(matmul(a, b)), "a @ b"},
      {"matmul_batched", {{2, 1, 3, 4}, {3, 4, 2}}, OP(matmul(a, b)), "a @ b"},
      {"matmul_shared_left", {{3, 4}, {2, 4, 2}}, OP(matmul(a, b)), "a @ b"},
      {"matmul_of_nothing", {{3, 0}, {0, 2}}, OP(matmul(a, b)), "a @ b"},
      {"matmul_transposed",
       {{5, 3}, {4, 5}},
       OP(transpose(internal::product(a, true, b, true))),
       "b @ a"},
      {"linear", {{2, 3, 5}, {9, 5}, {9}}, OP(linear(a, b, c)), "a @ b.T + c"},
      {"linear_one_row", {{1, 9}, {5, 9}, {5}}, OP(linear(a, b, c)), "a @ b.T + c"},
      {"dot", {{9}, {9}}, OP(dot(a, b)), "np.dot(a, b)"},
      {"dot_stacks", {{2, 3}, {2, 3, 4}}, OP(dot(a, b)), "np.dot(a, b)"},
      {"outer", {{2, 2}, {3}}, OP(outer(a, b)), "np.outer(a, b)"},
      {"tensordot", {{2, 3, 4}, {3, 4, 2}}, OP(tensordot(a, b)), "np.tensordot(a, b)"},
      {"tensordot_axes",
       {{3, 2, 4}, {4, 2, 3}},
       OP(tensordot(a, b, {0, -1}, {2, 0})),
       "np.tensordot(a, b, ([0, -1], [2, 0]))"},
      einsum_row("implied", "Bj,jA", {{2, 3}, {3, 4}}),
      einsum_row("trace", "ii", {{4, 4}}),
      einsum_row("diagonal", "iji->ji", {{3, 2, 3}}),
      einsum_row("ellipsis", "...ij,...jk->...ik", {{2, 1, 2, 3}, {3, 3, 2}}),
      einsum_row("ellipsis_inside", "i...i,...->...i", {{2, 3, 2}, {3}}),
      einsum_row("broadcast", "ij,ij->j", {{1, 3}, {4, 3}}),
      einsum_row("scalar", ",i->i", {{}, {3}}),
      einsum_row("bilinear", "bi,oij,bj->bo", {{2, 3}, {2, 3, 4}, {2, 4}}),
      einsum_row("ring", "ab,bc,cd,da,e->e", {{2, 3}, {3, 2}, {2, 2}, {2, 2}, {2}}),
      einsum_row("nothing", "ij,jk->ik", {{2, 0}, {0, 3}}),
  };
  for (OpCase& row : rows) row.traits = kNumbers;
  rows.push_back({"matmul_add",
                  {{3, 4}, {4, 9}, {9}},
                  OP(internal::apply(internal::kMatmulAdd, {a, b, c}, {false, false})),
                  "a @ b + c",
                  kPlanOnly});
  const std::string weight = "np.outer([1, 0.5], np.r_[-8:8, 7:-9:-1])";
  rows.push_back({"dequantize",
                  {{2, 2}},
                  OP(matmul(a, cast(dequantize(two_blocks(a)), a.dtype()))),
                  "a @ " + weight,
                  kNoOnnx});
  rows.push_back({"quantized_linear",
                  {{1, 32}, {2}},
                  OP(linear(a, two_blocks(a), b, {.round_activations = false})),
                  "a @ " + weight + ".T + b",
                  kNoOnnx});
  return rows;
}

}  // namespace reel::test
