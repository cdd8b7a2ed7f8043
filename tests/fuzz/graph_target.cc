#include <algorithm>
#include <iostream>

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>

#include "reel/core/base/map_each.h"
#include "reel/graph/interpret.h"
#include "reel/graph/plan/runner.h"
#include "reel/graph/trace/retrace.h"
#include "reel/onnx.h"
#include "tests/fuzz/targets.h"
#include "tests/op_table/op_cases.h"

namespace reel::fuzz {
namespace {

using namespace internal;

constexpr double kMostElementsRun = 1 << 12;
constexpr std::size_t kLongestSeed = 16'000;

// Those that need no weights file.
std::vector<std::string> seeds() {
  std::vector<Graph> graphs;
  for (const test::OpCase& row : test::op_cases()) {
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

  std::vector<std::string> texts = map_each(graphs, [](const Graph& graph) {
    return saved([&](const auto& path) { save_graph(graph, path); });
  });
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

}  // namespace

void exercise(const Graph& graph) {
  Sizes sizes;
  for (const Dimension& dimension : data_of(graph).dimensions) sizes[dimension.name] = 1;
  const Graph sized = retrace(graph, sizes);
  const Runner planned(data_of(sized));
  if (!std::ranges::all_of(data_of(sized).values, is_small)) return;

  save_graph(graph, scratch_file("again.json"));
  try {
    load_graph(scratch_file("again.json"));
  } catch (const Error& error) {
    std::cerr << "what was saved does not load: " << error.what() << '\n';
    std::abort();
  }
  const GraphData& data = data_of(sized);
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
