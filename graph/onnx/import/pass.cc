#include "reel/graph/onnx/import/pass.h"

#include <algorithm>

#include "reel/core/base/files/file.h"
#include "reel/core/base/files/json.h"
#include "reel/core/base/map_each.h"
#include "reel/graph/limits.h"
#include "reel/graph/onnx/import/operators.h"

namespace reel::internal::onnx {

void Pass::define(const std::string& name, const Tensor& value) {
  if (!values_.emplace(name, value).second) refuse("the name ", excerpt(name), " is defined twice");
}

void Pass::define(const std::string& name, const Tensor& traced, const Tensor& known) {
  define(name, traced);
  evaluator_.describe(traced, name, known);
}

std::vector<Tensor> Pass::run() {
  for (const ModelNode& node : model_.nodes)
    with_context([&] { return label_of(node); }, [&] { run(node); });
  return map_each(model_.outputs, [&](const Declaration& output) {
    return with_context([&] { return "output " + excerpt(output.name); },
                        [&] { return lookup(output.name); });
  });
}

Tensor Pass::lookup(const std::string& name) const {
  if (name.empty()) return {};
  const auto found = values_.find(name);
  if (found == values_.end())
    refuse("it reads ", excerpt(name), ", which nothing before it defines");
  return found->second;
}

void Pass::run(const ModelNode& node) {
  if (node.outputs.empty()) refuse("it has no outputs");
  const std::vector<Value>& recorded = builder_.recorded().values;
  const std::size_t first_new = recorded.size();
  NodeCall call(node, model_.opset,
                map_each(node.inputs, [&](const std::string& name) { return lookup(name); }),
                evaluator_, sizes_);
  const Outputs results = find_operator(node.type)->run(call);
  call.finish();
  settings_.push_back(call.settings());

  // The limits are for each dimension at 1.
  if (std::ranges::all_of(sizes_, [](std::int64_t size) { return size == 1; })) {
    for (std::size_t i = first_new; i < recorded.size(); ++i) check_size(recorded[i].type);
  }
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i].empty()) continue;
    if (i >= results.size()) refuse("its output ", i, " is not supported");
    define(node.outputs[i], results[i]);
  }
}

}  // namespace reel::internal::onnx
