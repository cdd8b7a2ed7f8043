#include "tests/op_cases.h"

#include "reel/core/apply.h"
#include "reel/core/primitives.h"

namespace reel {
namespace {

using In = const std::vector<Tensor>&;
using Cases = std::vector<OpCase>;

void add_elementwise(Cases& cases) {
  const auto unary = [&](const char* name, Tensor (*f)(const Tensor&), bool positive = false) {
    cases.push_back({name, {{2, 11}}, [f](In x) { return f(x[0]); }, positive});
  };
  unary("negative", operator-);
  unary("abs", abs);
  unary("sign", sign);
  unary("exp", exp);
  unary("log", log, true);
  unary("sqrt", sqrt, true);
  unary("rsqrt", rsqrt, true);
  unary("tanh", tanh);
  unary("erf", erf);
  unary("sigmoid", sigmoid);
  unary("silu", silu);
  unary("relu", relu);
  unary("gelu", gelu);
  unary("gelu_slope", [](const Tensor& x) { return internal::apply(internal::kGeluSlope, {x}); });

  const auto binary = [&](const std::string& name,
                          Tensor (*f)(const TensorOrScalar&, const TensorOrScalar&),
                          bool positive = false) {
    const Function both = [f](In x) { return f(x[0], x[1]); };
    cases.push_back({name, {{19}, {19}}, both, positive});
    cases.push_back({name + "_broadcast", {{2, 1, 9}, {3, 1}}, both, positive});
    cases.push_back({name + "_scalar", {{5}, {}}, both, positive});
  };
  binary("add", operator+);
  binary("subtract", operator-);
  binary("multiply", operator*);
  binary("divide", operator/);
  binary("remainder", operator%);
  binary("pow", pow, true);
  binary("maximum", maximum);
  binary("minimum", minimum);
  binary("chain", [](const TensorOrScalar& d, const TensorOrScalar& p) {
    return internal::chain(d.tensor(), p);
  });

  cases.insert(
      cases.end(),
      {
          {"where", {{3, 9}, {9}, {3, 1}}, [](In x) { return where(x[0] > 0, x[1], x[2]); }},
          {"compare",
           {{3, 9}, {9}},
           [](In x) {
             return where(logical_or(x[0] <= x[1], x[0] == x[1]), x[0],
                          where(x[0] != x[1], x[1], 0));
           }},
          {"cast",
           {{7}},
           [](In x) { return x[0] * cast(cast(3 * x[0], DType::kI32), x[0].dtype()); }},
          {"empty", {{0, 3}, {3}}, [](In x) { return exp(x[0]) * x[1]; }},
      });
}

void add_reductions(Cases& cases) {
  using Reduction = Tensor (*)(const Tensor&, const Axes&, bool);
  const auto reduction = [&](const std::string& name, Reduction f) {
    cases.push_back({name + "_all", {{2, 3, 5}}, [f](In x) { return f(x[0], {0, 1, 2}, false); }});
    cases.push_back({name + "_rows", {{3, 11}}, [f](In x) { return f(x[0], -1, true); }});
    cases.push_back({name + "_columns", {{6, 9}}, [f](In x) { return f(x[0], 0, false); }});
    cases.push_back(
        {name + "_apart", {{2, 3, 1, 4}}, [f](In x) { return f(x[0], {3, 0}, false); }});
  };
  reduction("sum", sum);
  reduction("mean", mean);
  reduction("max", max);
  reduction("min", min);
  reduction("logsumexp", logsumexp);
  cases.push_back({"sum_of_nothing", {{0, 3}}, [](In x) { return sum(x[0], 0); }});
}

void add_shaping(Cases& cases) {
  cases.insert(
      cases.end(),
      {
          {"reshape", {{2, 3, 4}}, [](In x) { return reshape(x[0], {4, -1}); }},
          {"transpose", {{2, 3, 4}}, [](In x) { return transpose(x[0], {1, 2, 0}); }},
          {"flatten_transposed", {{3, 4}}, [](In x) { return flatten(transpose(x[0])); }},
          {"contiguous",
           {{3, 4}},
           [](In x) { return internal::apply(internal::kCopy, {transpose(x[0])}); }},
          {"broadcast_to", {{3, 1}}, [](In x) { return broadcast_to(x[0], {2, 3, 4}); }},
          {"slice", {{3, 10}}, [](In x) { return slice(x[0], 1, 1, -1, 3); }},
          {"unslice",
           {{2, 3}},
           [](In x) { return internal::apply(internal::kUnslice, {x[0]}, {1L, 1L, 7L, 2L}); }},
          {"concat", {{2, 3}, {2, 0}, {2, 5}}, [](In x) { return concat(x, 1); }},
          {"stack", {{2, 3}, {2, 3}}, [](In x) { return stack(x, -1); }},
          {"stop_gradient", {{4}}, [](In x) { return x[0] * stop_gradient(sign(x[0])); }},
          {"arange", {{4}}, [](In x) { return x[0] * arange(1, 9, 2, x[0].dtype()); }},
          {"topk", {{3, 7}}, [](In x) { return topk(x[0], 3).values; }},
          {"topk_smallest_down",
           {{5, 2}},
           [](In x) { return topk(x[0], 2, 0, /*largest=*/false).values; }},
          {"take_along_axis",
           {{2, 4}},
           [](In x) { return take_along_axis(x[0], tensor<std::int64_t>({0, -1, 0}, {1, 3}), 1); }},
          {"scatter_add",
           {{3}},
           [](In x) {
             return internal::apply(internal::kScatterAdd, {x[0], tensor<int>({2, 0, 2})}, {4L});
           }},
      });
}

void add_products(Cases& cases) {
  const Function plain = [](In x) { return matmul(x[0], x[1]); };
  cases.insert(
      cases.end(),
      {
          {"matmul", {{7, 5}, {5, 9}}, plain},
          {"matmul_row", {{5}, {5, 9}}, plain},
          {"matmul_column", {{4, 5}, {5}}, plain},
          {"matmul_outer", {{4, 1}, {1, 9}}, plain},
          {"matmul_batched", {{2, 1, 3, 4}, {3, 4, 2}}, plain},
          {"matmul_of_nothing", {{3, 0}, {0, 2}}, plain},
          {"matmul_transposed",
           {{5, 3}, {4, 5}},
           [](In x) { return transpose(internal::product(x[0], true, x[1], true)); }},
          {"matmul_add",
           {{3, 4}, {4, 9}, {9}},
           [](In x) {
             return internal::apply(internal::kMatmulAdd, {x[0], x[1], x[2]}, {false, false});
           }},
          {"linear", {{2, 3, 5}, {9, 5}, {9}}, [](In x) { return linear(x[0], x[1], x[2]); }},
          {"linear_one_row", {{1, 9}, {5, 9}, {5}}, [](In x) { return linear(x[0], x[1], x[2]); }},
      });
}

// The new weight and both moments after a third step.
Tensor adamw(const internal::Op& op, In x) {
  std::vector<Tensor> inputs = {x[0], x[1], x[2], scalar(2)};
  for (const double setting : {0.1, 0.8, 0.9, 1e-3, 0.05})
    inputs.push_back(full({}, setting, x[0].dtype()));
  inputs.insert(inputs.end(), x.begin() + 3, x.end());
  const internal::Tensors results = internal::apply_all(op, inputs);
  return stack({results[0], results[1], results[2]}) * cast(results[3], x[0].dtype());
}

void add_fused(Cases& cases) {
  cases.insert(
      cases.end(),
      {
          {"softmax", {{3, 11}}, [](In x) { return softmax(x[0]); }},
          {"softmax_down", {{4, 3}}, [](In x) { return softmax(x[0], 0); }},
          {"log_softmax", {{3, 11}}, [](In x) { return log_softmax(x[0]); }},
          {"layer_norm", {{2, 2, 9}, {9}, {9}}, [](In x) { return layer_norm(x[0], x[1], x[2]); }},
          {"layer_norm_plain", {{35}}, [](In x) { return layer_norm(x[0]); }},
          {"layer_norm_backward",
           {{2, 9}, {9}, {2, 9}},
           [](In x) {
             const internal::Tensors parts =
                 internal::apply_all(internal::kLayerNormBackward, x, {1e-5});
             return concat({flatten(parts[0]), parts[1], parts[2]});
           }},
          {"adamw", {{9}, {9}, {9}, {9}}, [](In x) { return adamw(internal::kAdamW, x); }, true},
          {"adamw_outer",
           {{2, 9}, {2, 9}, {2, 9}, {2, 1}, {1, 9}},
           [](In x) { return adamw(internal::kAdamWOuter, x); },
           true},
      });
}

}  // namespace

std::vector<Tensor> OpCase::inputs(DType dtype) const {
  const Generator generator(7);
  std::vector<Tensor> list;
  for (const Shape& shape : shapes) {
    const Tensor size = 0.3 + 1.5 * rand(shape, generator);
    list.push_back(cast(positive ? size : size * sign(randn(shape, generator)), dtype));
  }
  return list;
}

const std::vector<OpCase>& op_cases() {
  static const Cases cases = [] {
    Cases all;
    for (const auto add : {add_elementwise, add_reductions, add_shaping, add_products, add_fused})
      add(all);
    return all;
  }();
  return cases;
}

}  // namespace reel
