#include "tests/onnx/exported_cases.h"

#include <algorithm>

#include "reel/graph/graph_data.h"
#include "tests/op_table/op_cases.h"

namespace reel::test {
namespace {

using List = std::vector<Tensor>;

Graph traced(const std::function<Tensor(const List&)>& f, const List& inputs) {
  const auto compiled = compile(f);
  compiled.prepare(inputs);
  return compiled.graph();
}

bool has_complex_numbers(const Graph& graph) {
  return std::ranges::any_of(internal::data_of(graph).values, [](const internal::Value& value) {
    return is_complex(value.type.dtype);
  });
}

void add_row(const OpCase& row, std::vector<ExportedCase>& cases) {
  const List floats = row.inputs(DType::kF32);
  const Graph graph = traced(row, floats);
  if (has_complex_numbers(graph)) return;
  cases.push_back({row.name, graph, floats});
  if (row(floats).is<float>()) {
    const auto gradient = [&](const List& inputs) {
      const auto [result, pull_back] = vjp([&](const List& list) { return row(list); }, inputs);
      return pull_back(result)[0];
    };
    cases.push_back({row.name + "_gradient", traced(gradient, floats), floats});
  }
  if ((row.traits & kIntegers) == 0) return;
  for (const DType dtype : {DType::kI8, DType::kI64})
    cases.push_back({row.name + (dtype == DType::kI8 ? "_i8" : "_i64"),
                     traced(row, row.inputs(dtype)), row.inputs(dtype)});
}

}  // namespace

std::vector<ExportedCase> exported_cases() {
  std::vector<ExportedCase> cases;
  for (const OpCase& row : op_cases()) add_row(row, cases);

  const auto add = [&](const char* name, const auto& f, const std::vector<Extent>& shape,
                       const Shape& example) {
    cases.push_back({name, trace(f, {{"x", shape}}), {randn(example)}});
  };
  add("dense_experts", nn::MixtureOfExperts(6, 3, {.width = 8}), {"batch", 6}, {5, 6});
  add("sparse_experts", nn::MixtureOfExperts(6, 3, {.width = 8, .depth = 1, .top_k = 1}),
      {"batch", 6}, {5, 6});
  add("images",
      nn::Sequential{nn::Conv2d(2, 4, 3, {.stride = 2, .padding = 1}), nn::AvgPool2d(2),
                     nn::ConvTranspose2d(4, 2, 3, {.stride = 2}), nn::Flatten()},
      {"batch", 2, 8, 8}, {3, 2, 8, 8});
  add("attention",
      [](const Tensor& x) { return scaled_dot_product_attention(x, x, x, {.is_causal = true}); },
      {"batch", 2, "length", 4}, {3, 2, 5, 4});
  add("sizes",
      [](const Tensor& x) { return flatten(x - mean(x, 0)) + arange(x.size(), DType::kF32); },
      {"rows", "columns", 2}, {3, 4, 2});
  return cases;
}

}  // namespace reel::test
