#include "tests/op_table/op_cases.h"

namespace reel::test {

// Special functions, order statistics, and the ops whose shapes depend on values.
OpCases selection_rows() {
  return {
      {"lgamma", {{19}}, OP(lgamma(a)), "torch.lgamma(a)", kNoOnnx | kPositive},
      {"digamma", {{19}}, OP(digamma(a)), "torch.digamma(a)", kNoOnnx | kPositive},
      {"erfc", {{19}}, OP(erfc(a)), "torch.erfc(a)", kNoOnnx},
      {"erfinv", {{19}}, OP(erfinv(a / 2)), "torch.erfinv(a / 2)", kNoOnnx},
      {"xlogy", {{19}, {19}}, OP(xlogy(a, b)), "torch.xlogy(a, b)", kPositive},
      {"logit", {{19}}, OP(logit(a / 2)), "torch.logit(a / 2)", kPositive},
      {"median",
       {{3, 4, 2}},
       OP(median(a, {0, 2}, /*keepdims=*/true)),
       "np.median(a, (0, 2), keepdims=True)"},
      {"quantile", {{2, 6}}, OP(quantile(a, {0.1, 1}, 1)), "np.quantile(a, (0.1, 1), 1)"},
      {"searchsorted",
       {{6}, {2, 4}},
       OP(searchsorted(sort(a), b, Side::kRight)),
       "np.searchsorted(np.sort(a), b, 'right')",
       kIntegers},
      {"nonzero",
       {{2, 3}},
       OP(nonzero(a > 0, {.size = 7, .fill = -1}).values),
       "padded(np.argwhere(a > 0), 7, -1)"},
      {"masked_select",
       {{2, 4}, {4}},
       OP(masked_select(a, b > 0, {.size = 9}).values),
       "padded(a[:, b > 0].flatten(), 9, 0)"},
      {"unique",
       {{9}},
       OP(unique(a, {.size = 10}).values),
       "padded(np.unique(a), 10, 0)",
       kNoHalves},
      {"bincount",
       {{9}, {9}},
       OP(bincount(cast(a > 1, DType::kI32) * 2, {.weights = b, .size = 4})),
       "np.bincount((a > 1) * 2, b, 4)",
       kNoHalves},
  };
}

}  // namespace reel::test
