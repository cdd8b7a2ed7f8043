// A model becomes a graph by being traced, as any function is.

#include <algorithm>

#include <absl/strings/str_join.h>

#include "reel/core/base/files/file.h"
#include "reel/core/base/files/json.h"
#include "reel/core/base/map_each.h"
#include "reel/core/dispatch/context.h"
#include "reel/core/dispatch/no_grad.h"
#include "reel/graph/as_input.h"
#include "reel/graph/dimensions.h"
#include "reel/graph/interpret.h"
#include "reel/graph/limits.h"
#include "reel/graph/onnx/import/pass.h"
#include "reel/graph/onnx/import/sharing.h"
#include "reel/graph/onnx/import/signature.h"
#include "reel/graph/onnx/import/weights.h"
#include "reel/graph/onnx/onnx.h"
#include "reel/graph/trace/retrace.h"
#include "reel/graph/trace/trace.h"

namespace reel {
namespace internal::onnx {
namespace {

// Each costs two traces.
constexpr std::size_t kMostDimensions = 16;

// No model's fixed extent is likely to be a multiple of this, or of the sizes just above it.
constexpr std::int64_t kOddSize = 1009;

// What a number comes to at size 1, from what it is at kOddSize and at the next size. Nothing if
// it is no multiple of a power of the size.
std::optional<std::int64_t> at_size_one(std::int64_t here, std::int64_t next) {
  for (; here != next; here /= kOddSize, next /= kOddSize + 1) {
    if (here % kOddSize != 0 || next % (kOddSize + 1) != 0) return std::nullopt;
  }
  return here;
}

class Importer {
 public:
  Importer(const Model& model, const OnnxOptions& options)
      : model_(model),
        inputs_(input_specs(model, options)),
        variables_(make_variables(model, options.trainable)) {
    if (model.outputs.empty()) refuse("it has no outputs");
    for (const TensorSpec& input : inputs_) {
      const auto found = options.examples.find(input.name);
      if (found == options.examples.end()) continue;
      examples_[input.name] =
          with_context([&] { return "input " + excerpt(input.name); },
                       [&] { return as_input(found->second.to(Device::cpu()), input.dtype); });
    }
  }

  GraphData import() {
    const Sizes ones = all_at(1);
    check_dimension_count(ones.size(), kMostDimensions);
    GraphData graph;
    try {
      graph = trace(ones);
      if (!ones.empty()) graph = for_any_size(/*at_one=*/std::exchange(settings_, {}));
    } catch (const Error& error) {
      if (ones.empty()) throw;
      fail(error.kind(), error.what(), "; Reel tries ",
           absl::StrJoin(map_each(ones, &Sizes::value_type::first), " and "),
           " at 1 and at over 1000, so if the model takes only some sizes, give one (--size, or "
           "OnnxOptions::sizes)");
    }
    make_constants(graph);
    return graph;
  }

 private:
  Sizes all_at(std::int64_t size) const {
    Sizes sizes;
    for (const TensorSpec& input : inputs_) {
      for (const Extent& extent : input.shape) {
        if (!extent.name.empty()) sizes[extent.name] = size;
      }
    }
    return sizes;
  }

  // A trace sees only large sizes, and so would miss the clamp in max(8 - length, 0).
  GraphData for_any_size(const std::vector<Shape>& at_one) {
    GraphData graph = trace({});
    trace(all_at(kOddSize));
    const std::vector<Shape> at_odd = std::exchange(settings_, {});
    trace(all_at(kOddSize + 1));
    for (std::size_t node = 0; node < at_one.size(); ++node) {
      const std::size_t count =
          std::min({at_one[node].size(), at_odd[node].size(), settings_[node].size()});
      for (std::size_t i = 0; i < count; ++i) {
        if (at_size_one(at_odd[node][i], settings_[node][i]).value_or(at_one[node][i]) !=
            at_one[node][i])
          refuse(label_of(model_.nodes[node]), ": its settings follow another rule at small sizes");
      }
    }
    with_context([] { return "at size 1"; }, [&] { retrace(make_graph(graph), all_at(1)); });
    return graph;
  }

  GraphData trace(const Sizes& sizes) {
    const auto body = [&](const Leaves& arguments) { return leaves_of(run(arguments.tensors)); };
    return data_of(trace_graph(body, inputs_.size(), with_sizes(inputs_, sizes),
                               map_each(model_.outputs, &Declaration::name), kOddSize));
  }

  std::vector<Tensor> run(std::span<const Tensor> arguments) {
    Sizes sizes;
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      for (std::int64_t axis = 0; axis < arguments[i].rank(); ++axis)
        sizes[inputs_[i].shape[axis].name] = arguments[i].size(axis);
    }
    sizes.erase("");
    Pass pass(model_, map_each(sizes, &Sizes::value_type::second), fixed_);
    for (std::size_t i = 0; i < inputs_.size(); ++i)
      pass.define(inputs_[i].name, arguments[i], examples_[inputs_[i].name]);
    for (const auto& [name, value, trainable, origin] : model_.initializers) {
      if (const auto variable = variables_.find(name); variable != variables_.end()) {
        pass.define(name, variable->second, value);
      } else {
        pass.define(name, value);
      }
    }
    std::vector<Tensor> outputs = pass.run();
    settings_ = pass.settings();
    return outputs;
  }

  // Of the inputs and Variables whose values the trace relied on.
  void make_constants(GraphData& graph) const {
    const auto becomes_constant = [&](const std::string& name, ValueId value) {
      const auto found = fixed_.find(name);
      if (found != fixed_.end()) graph.constants.push_back({value, found->second});
      return found != fixed_.end();
    };
    std::erase_if(graph.inputs,
                  [&](const Port& input) { return becomes_constant(input.name, input.value); });
    std::erase_if(graph.variables, [&](const VariableSlot& slot) {
      return becomes_constant(slot.name, slot.before);
    });
    prune(graph);
  }

  const Model& model_;
  std::vector<TensorSpec> inputs_;
  std::map<std::string, Variable> variables_;
  TensorMap examples_;
  TensorMap fixed_;
  std::vector<Shape> settings_;  // Of the latest pass.
};

GraphData moved_to(Device device, GraphData graph) {
  for (Value& value : graph.values) value.device = device;
  for (Constant& constant : graph.constants) constant.tensor = constant.tensor.to(device);
  for (const VariableSlot& slot : graph.variables) slot.variable.to(device);
  return graph;
}

void check_trainable(const Graph& graph, const OnnxOptions& options) {
  std::map<std::string, bool> missing = options.trainable;
  for (const Variable& parameter : graph.parameters()) missing.erase(parameter.name());
  for (const auto& [name, trainable] : missing) {
    if (trainable) {
      refuse("initializer ", excerpt(name),
             " cannot be trainable: it decides a shape or a setting, or no output depends on it");
    }
  }
}

}  // namespace
}  // namespace internal::onnx

Graph load_onnx(const std::filesystem::path& path, const OnnxOptions& options) {
  using namespace internal;
  forbid_while_tracing("load a graph");
  const RecorderScope unrecorded(nullptr);
  const NoGrad no_grad;
  std::ifstream file = open_file(path);
  return in_file(path, [&] {
    onnx::Model model = onnx::read_model(file, path);
    if (!options.keep_sharing) onnx::restore_sharing(model);
    Graph graph =
        make_graph(onnx::moved_to(options.device, onnx::Importer(model, options).import()));
    onnx::check_outputs(model, graph.outputs());
    onnx::check_trainable(graph, options);
    return graph;
  });
}

}  // namespace reel
