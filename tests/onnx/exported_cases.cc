#include "tests/onnx/exported_cases.h"

#include <algorithm>
#include <limits>

#include "reel/core/base/fail.h"
#include "reel/core/ir/function.h"
#include "reel/core/tensor/visit_dtype.h"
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
  if ((row.traits & kNoOnnx) != 0) return;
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

constexpr float kInf = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

Tensor edges_of(DType dtype) {
  if (is_floating(dtype)) {
    return cast(
        tensor<float>({kNan,  -kInf, -3e38, -0x1p63, -0x1p31, -200,   -5,     -1,     -0.5, 0,
                       1e-20, 1,     2.5,   254.9,   300,     0x1p31, 0x1p32, 0x1p63, 3e38, kInf}),
        dtype);
  }
  const auto [lowest, highest] = internal::integer_range(dtype);
  return cast(tensor<std::int64_t>({lowest, lowest + 1, highest / 2, highest / 3, highest - 1,
                                    highest, -3, -1, 0, 1, 2, 3, 39, 3'000'000'000}),
              dtype);
}

// Every pair of them, as the rows of a matrix.
Tensor pairs_of(const Tensor& x) { return stack({repeat(x, x.size(), 0), tile(x, {x.size()})}, 1); }

}  // namespace

std::vector<ExportedCase> edge_cases() {
  using enum DType;
  std::vector<ExportedCase> cases;
  const auto add = [&](const std::string& name, const auto& f, const List& inputs) {
    cases.push_back(
        {internal::to_text(name, "_at_edges_of_", inputs[0].dtype()), traced(f, inputs), inputs});
  };
  for (const OpCase& row : elementwise_rows()) {
    // These are the functions of one number and of two.
    if (row.shapes[0] != Shape{19} || row.name == "make_complex") continue;
    for (const DType dtype : {kF32, kI8, kU32, kI32, kI64}) {
      if (is_integer(dtype) && (row.traits & kIntegers) == 0) continue;
      add(row.name, row,
          row.shapes.size() == 1 ? List{edges_of(dtype)} : unstack(pairs_of(edges_of(dtype)), 1));
    }
  }
  for (const DType from : {kF16, kF32, kF64}) {
    for (const DType to : {kBool, kU8, kI8, kU32, kI32, kI64})
      add(internal::to_text("cast_to_", to), [&](const List& x) { return cast(x[0], to); },
          {edges_of(from)});
  }

  const auto add_on_rows = [&](const char* name, Tensor (*f)(const Tensor&),
                               std::initializer_list<DType> dtypes) {
    for (const DType dtype : dtypes)
      add(name, [&](const List& x) { return f(x[0]); }, {pairs_of(edges_of(dtype))});
  };
  const auto numbers = {kF32, kU8, kU32, kI32, kI64};
  add_on_rows("sum", [](const Tensor& x) { return sum(x, 1); }, numbers);
  add_on_rows("prod", [](const Tensor& x) { return prod(x, 1); }, numbers);
  add_on_rows("cumsum", [](const Tensor& x) { return cumsum(x, 1); }, numbers);
  add_on_rows("max", [](const Tensor& x) { return max(x, 1); }, numbers);
  add_on_rows("max_down", [](const Tensor& x) { return max(transpose(x), 0); }, numbers);
  add_on_rows("min", [](const Tensor& x) { return min(x, 1); }, numbers);
  add_on_rows("max_of_long_rows", [](const Tensor& x) { return max(tile(x, {1, 9}), 1); }, numbers);
  add_on_rows("min_of_long_rows", [](const Tensor& x) { return min(tile(x, {1, 9}), 1); }, numbers);
  add_on_rows("argmax", [](const Tensor& x) { return argmax(x, 1); }, numbers);
  add_on_rows("argmin", [](const Tensor& x) { return argmin(x, 1); }, numbers);
  add_on_rows("argsort", [](const Tensor& x) { return argsort(flatten(x)); }, numbers);
  add_on_rows("topk", [](const Tensor& x) { return topk(flatten(x), 99).indices; }, numbers);
  add_on_rows("mean", [](const Tensor& x) { return mean(x, 1); }, {kF32});
  add_on_rows("stddev", [](const Tensor& x) { return stddev(x, 1); }, {kF32});
  add_on_rows("norm", [](const Tensor& x) { return norm(x, 1); }, {kF32});
  add_on_rows("logsumexp", [](const Tensor& x) { return logsumexp(x, 1); }, {kF32});
  add_on_rows("softmax", [](const Tensor& x) { return softmax(x); }, {kF32});
  add_on_rows("log_softmax", [](const Tensor& x) { return log_softmax(x); }, {kF32});
  add_on_rows("layer_norm", [](const Tensor& x) { return layer_norm(x); }, {kF32});
  add_on_rows("max_pool", [](const Tensor& x) { return max_pool1d(x, 2); }, {kF32});
  add("layer_norm_of_a_large_mean", [](const List& x) { return layer_norm(x[0]); },
      {stack({full({100}, 101325.3), 40000 + arange(100.0) % 4})});
  return cases;
}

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
  const nn::Sequential separable{nn::Conv2d(2, 4, 3, {.stride = 2, .padding = 1}), nn::MaxPool2d(2),
                                 nn::Conv2d(4, 4, 3, {.padding = 1, .groups = 4}),
                                 nn::AvgPool2d(3, {.stride = 1, .padding = 1})};
  const nn::ConvTranspose2d up(4, 2, 4, {.stride = 4});
  add("any_resolution", separable, {"batch", 2, "height", "width"}, {2, 2, 13, 10});
  add("skip_connection", [&](const Tensor& x) { return concat({x, up(separable(x))}, 1); },
      {"batch", 2, "height", "width"}, {2, 2, 12, 8});
  const auto add_recurrent = [&](const char* name, const auto& layer) {
    // The lengths are from 0 to 2.
    const auto f = [&](const Tensor& x) {
      const Tensor lengths = sum(cast(slice(select(x, 2, 0), 1, 0, 2) > 0, DType::kI32), 1);
      return layer(x).output + layer(x, {}, lengths).output;
    };
    add(name, f, {"batch", "length", 3}, {8, 5, 3});
  };
  add_recurrent("lstm_layers", nn::LSTM(3, 2, {.layers = 2, .bidirectional = true}));
  add_recurrent("gru_layers", nn::GRU(3, 2, {.bidirectional = true}));
  add_recurrent("rnn_layers", nn::RNN(3, 2, {.relu = true}));
  add("scan_of_any_length",
      [](const Tensor& xs) {
        const auto turn = [](const Tensor& h, const Tensor& x) {
          return std::pair(cond(sum(x) > 0, tanh, sin, h + x), h);
        };
        return scan(turn, mean(xs, 0), xs, {.reverse = true}).second;
      },
      {"length", "width"}, {6, 3});
  // Both have parts that are empty at only some sizes.
  add("padded_to_a_multiple", [](const Tensor& x) { return pad(x, {{0, (8 - x.size() % 8) % 8}}); },
      {"n"}, {11});
  add("far_tail", [](const Tensor& x) { return exp(slice(x, 0, 2000)); }, {"n"}, {2003});
  add("determinants", linalg::det, {"batch", 3, 3}, {2, 3, 3});
  add("running_product", [](const Tensor& x) { return cumprod(x, 1); }, {"batch", "n"}, {2, 5});
  const auto pool_slope = grad(
      [](const Tensor& x) { return sum(square(max_pool1d(x, 3, {.stride = 2, .padding = 1}))); });
  add("pool_gradient_of_any_length", [&](const Tensor& x) { return x * pool_slope(x); }, {2, "n"},
      {2, 7});
  add("sizes",
      [](const Tensor& x) { return flatten(x - mean(x, 0)) + arange(x.size(), DType::kF32); },
      {"rows", "columns", 2}, {3, 4, 2});
  return cases;
}

}  // namespace reel::test
