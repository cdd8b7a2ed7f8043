#include <algorithm>
#include <iostream>

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>

#include "reel/core/base/map_each.h"
#include "reel/core/ops/control/operands.h"
#include "reel/graph/dimensions.h"
#include "reel/graph/plan/runner.h"
#include "reel/graph/trace/named_trace.h"
#include "reel/onnx.h"
#include "tests/fuzz/targets.h"
#include "tests/op_table/op_cases.h"

namespace reel::fuzz {
namespace {

using namespace internal;

constexpr double kMostElementsRun = 1 << 12;
constexpr std::int64_t kMostTurnsRun = 10;
constexpr int kMostLoopsRun = 3;
constexpr std::size_t kLongestSeed = 16'000;

constexpr const char* kGraphOfVersion1 = R"({"format": "reel-graph", "version": 1,
  "dimensions": {"n": 1000}, "inputs": [{"name": "x", "dtype": "f32", "shape": ["n", 4]},
  {"name": "w", "dtype": "f32", "shape": [4]}],
  "variables": [], "constants": [], "draws": [], "generators": [], "nodes": [
  {"op": "slice", "inputs": ["x"], "attributes": {"axis": 1, "start": 1, "count": 2, "step": 2},
   "results": [{"name": "a", "dtype": "f32", "shape": ["n", 2]}]},
  {"op": "unslice", "inputs": ["a"], "attributes": {"axis": 1, "start": 0, "extent": 4, "step": 1},
   "results": [{"name": "b", "dtype": "f32", "shape": ["n", 4]}]},
  {"op": "matmul_add", "inputs": ["b", "x", "w"], "attributes": {"transpose_a": true,
   "transpose_b": false}, "results": [{"name": "c", "dtype": "f32", "shape": [4, 4]}]}],
  "outputs": [{"name": "y", "value": "c"}], "updates": [], "data": {}})";

// Those that need no weights file.
std::vector<std::string> seeds() {
  std::vector<Graph> graphs;
  for (const test::OpCase& row : test::op_cases()) {
    if ((row.traits & test::kPlanOnly) != 0) continue;
    for (const DType dtype : {row.dtypes().front(), row.dtypes().back()}) {
      const auto compiled = compile([&](const std::vector<Tensor>& inputs) { return row(inputs); });
      compiled.prepare(row.inputs(dtype));
      graphs.push_back(compiled.graph());
    }
  }
  const nn::Sequential model{nn::Linear(2, 3), nn::Dropout(0.5)};
  const Trainer trainer(model, mse_loss, optim::AdamW(model.parameters()));
  const auto step = [&](const Tensor& x, const Tensor& y) { return trainer.train_step(x, y).loss; };
  graphs.push_back(trace(step, {{"x", {"batch", 2}}, {"y", {"batch", 3}}}));
  const auto free_sizes = [](const Tensor& x) {
    const auto turn = [](const Tensor& h, const Tensor& row) { return std::pair(h + row, h); };
    return scan(turn, sum(x, 0), slice(max_pool1d(concat({x, x}, 1), 2), 0, 1, 5)).second;
  };
  graphs.push_back(trace(free_sizes, {{"x", {"time", "width"}}}));

  std::vector<std::string> texts = map_each(graphs, [](const Graph& graph) {
    return saved([&](const auto& path) { save_graph(graph, path); });
  });
  texts.push_back(kGraphOfVersion1);
  std::erase_if(texts, [](const std::string& text) {
    return text.size() > kLongestSeed || absl::StrContains(text, "\"weights\"");
  });
  return texts;
}

// Changes an integer, here or wherever it stands, or an op.
std::string mutate(std::string text, Random& random) {
  if (text.empty()) return text;
  const std::size_t from = random() % text.size();
  if (const std::size_t op = text.find("\"op\": \"", from);
      op != std::string::npos && random() % 4 == 0) {
    const std::vector<const Op*> ops = Op::all();
    return text.replace(op + 7, text.find('"', op + 7) - op - 7, ops[random() % ops.size()]->name);
  }
  const std::size_t first = text.find_first_of("-0123456789", text.find_first_of(" [", from));
  if (first == std::string::npos) return text;
  const std::string old = text.substr(first, text.find_first_not_of("-0123456789", first) - first);
  std::int64_t value = 0;
  if (!absl::SimpleAtoi(old, &value)) return text;
  const std::string fresh = std::to_string(awkward_integer(value, random));
  if (random() % 2 == 0) return text.replace(first, old.size(), fresh);
  std::vector<std::pair<std::string, std::string>> changes;
  for (const char* before : {"[", " "}) {
    for (const char* after : {"]", ",", "}"})
      changes.emplace_back(before + old + after, before + fresh + after);
  }
  const std::size_t kept = std::min(text.find("\"dimensions\""), text.size());
  return text.substr(0, kept) + absl::StrReplaceAll(text.substr(kept), changes);
}

bool is_small(const Value& value) {
  double elements = 1;
  for (const std::int64_t extent : value.type.shape)
    elements *= std::max(static_cast<double>(extent), 1.0);
  return elements <= kMostElementsRun;
}

// A loop of many turns is no fault, and nor is an endless one.
bool is_quick(const Function& graph) {
  int loops = 0;
  return std::ranges::all_of(graph.values, is_small) &&
         !any_node(graph, [&](const Function& owner, const Node& node) {
           if (!std::ranges::all_of(node.results,
                                    [&](ValueId result) { return is_small(owner.values[result]); }))
             return true;
           if (!Loop::is_one(*node.op)) return false;
           const std::int64_t turns = Loop(*node.op, node.attributes).turns;
           return turns == Loop::kNoLimit || turns > kMostTurnsRun || ++loops > kMostLoopsRun;
         });
}

}  // namespace

void exercise(const Graph& graph) {
  const Graph sized = retrace(graph, smallest_sizes(data_of(graph)));
  Workspace workspace;
  const Runner planned(data_of(sized), workspace);
  if (!is_quick(data_of(sized))) return;

  save_graph(graph, scratch_file("again.json"));
  try {
    load_graph(scratch_file("again.json"));
  } catch (const Error& error) {
    std::cerr << "what was saved does not load: " << error.what() << '\n';
    std::abort();
  }
  const Function& data = data_of(sized);
  const std::vector<Tensor> inputs = map_each(data.inputs, [&](const Port& port) {
    return ones(data.shape(port.value), data.type(port.value).dtype);
  });
  planned.run(inputs);
  graph(inputs);
  try {
    save_onnx(graph, scratch_file("again.onnx"));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kInvalidArgument) throw;
  }
}

Target graph_target() {
  return {"graph", seeds, [](const std::string& input) { exercise(load_graph(file_with(input))); },
          mutate};
}

}  // namespace reel::fuzz
