#include "tests/op_table/op_cases.h"

namespace reel::test {
namespace {

using Reduction = Tensor (*)(const Tensor&, const Axes&, internal::Bool keepdims);

void add_reduction(OpCases& rows, const std::string& name, Reduction f,
                   const std::string& reference, int traits) {
  const auto add = [&](const char* suffix, const Shape& shape, const Axes& axes, const char* tuple,
                       bool keepdims) {
    rows.push_back({name + suffix,
                    {shape},
                    [=](const Tensor& a, const auto&...) { return f(a, axes, keepdims); },
                    reference + "(a, axis=" + tuple + (keepdims ? ", keepdims=True)" : ")"),
                    traits});
  };
  add("_all", {2, 3, 3}, {0, 1, 2}, "(0, 1, 2)", false);
  add("_rows", {3, 11}, -1, "-1", true);
  add("_columns", {6, 9}, 0, "0", false);
  add("_apart", {2, 3, 1, 4}, {3, 0}, "(3, 0)", false);
}

}  // namespace

OpCases reduction_rows() {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  OpCases rows = {
      {"sum_of_nothing", {{0, 3}}, OP(sum(a, 0)), "a.sum(0)", kTotals},
      {"sum_of_no_axis", {{2, 3}}, OP(sum(a, {})), "a.sum(())", kTotals},
      {"prod_of_nothing", {{0, 3}}, OP(prod(a, 0)), "a.prod(0)", kTotals},
      {"any_and_all_of_nothing",
       {{0}},
       OP(stack({any(a), all(a)})),
       "[a.any(), a.all()]",
       kNumbers},
      {"any", {{9, 2}}, OP(any(a > 1, 1)), "(a > 1).any(1)", kIntegers},
      {"all", {{2, 9}}, OP(all(relu(a), 0, true)), "(a > 0).all(0, keepdims=True)", kIntegers},
      {"var_unbiased", {{3, 5}}, OP(var(a, 1, {.ddof = 1})), "a.var(1, ddof=1)", kComplex},
      {"stddev_unbiased", {{3, 5}}, OP(stddev(a, {.ddof = 1})), "a.std(ddof=1)", kComplex},
      {"norm_0", {{3, 5}}, OP(norm(relu(a), 1, {.order = 0})), "(a > 0).sum(1, float)"},
      {"norm_1", {{3, 5}}, OP(norm(a, 1, {.order = 1})), "np.linalg.norm(a, 1, 1)", kComplex},
      {"norm_3", {{3, 5}}, OP(norm(a, 0, {.order = 3})), "np.linalg.norm(a, 3, 0)", kComplex},
      {"norm_inf", {{7}}, OP(norm(a, {.order = kInfinity})), "np.linalg.norm(a, np.inf)", kComplex},

      {"argmax", {{3, 11}}, OP(argmax(a, 1)), "a.argmax(1)", kIntegers},
      {"argmax_flat", {{3, 5}}, OP(argmax(a)), "a.argmax()", kIntegers},
      {"argmin", {{6, 5}}, OP(argmin(a, 0, true)), "a.argmin(0, keepdims=True)", kIntegers},

      {"cumsum", {{2, 11}}, OP(cumsum(a, -1)), "a.cumsum(-1)", kTotals},
      {"cumsum_down", {{5, 3}}, OP(cumsum(a, 0)), "a.cumsum(0)", kTotals},
      {"cumsum_flat", {{2, 3}}, OP(cumsum(a)), "a.cumsum()", kTotals},
      {"cumprod", {{2, 7}}, OP(cumprod(a, 1)), "a.cumprod(1)", kTotals},
      {"cumprod_down", {{3, 2}}, OP(cumprod(a, 0)), "a.cumprod(0)", kTotals},
      {"scans_of_nothing", {{2, 0}}, OP(cumsum(cumprod(a, 1), 0)), "a", kTotals},

      {"sort", {{3, 11}}, OP(sort(a)), "np.sort(a)", kIntegers},
      {"sort_down_descending", {{5, 2}}, OP(sort(a, 0, true)), "np.sort(a, 0)[::-1]", kIntegers},
      {"sort_nothing", {{2, 0}}, OP(sort(a)), "a", kIntegers},
      {"argsort", {{2, 19}}, OP(argsort(a)), "a.argsort(stable=True)", kIntegers},
      {"topk", {{3, 7}}, OP(topk(a, 3).values), "np.sort(a)[:, :-4:-1]", kIntegers},
      {"topk_indices",
       {{3, 7}},
       OP(topk(a, 3).indices),
       "(-a).argsort(stable=True)[:, :3]",
       kIntegers},
      {"topk_smallest_down",
       {{5, 2}},
       OP(topk(a, 2, 0, false).values),
       "np.sort(a, 0)[:2]",
       kIntegers},
  };
  add_reduction(rows, "sum", sum, "np.sum", kTotals);
  add_reduction(rows, "prod", prod, "np.prod", kTotals);
  add_reduction(rows, "max", max, "np.max", kIntegers);
  add_reduction(rows, "min", min, "np.min", kIntegers);
  add_reduction(rows, "mean", mean, "np.mean", kComplex);
  add_reduction(rows, "var", var, "np.var", kComplex);
  add_reduction(rows, "stddev", stddev, "np.std", kComplex);
  add_reduction(rows, "norm", norm, "np.linalg.vector_norm", kComplex);
  add_reduction(rows, "logsumexp", logsumexp, "np.logaddexp.reduce", 0);
  return rows;
}

}  // namespace reel::test
