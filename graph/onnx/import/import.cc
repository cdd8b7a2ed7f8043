// A model becomes a graph by being traced, as any function is.

#include <algorithm>
#include <set>

#include <absl/strings/str_join.h>

#include "reel/core/base/files/file.h"
#include "reel/core/base/files/json.h"
#include "reel/core/base/map_each.h"
#include "reel/core/dispatch/context.h"
#include "reel/core/dispatch/no_grad.h"
#include "reel/graph/as_input.h"
#include "reel/graph/dimensions.h"
#include "reel/graph/limits.h"
#include "reel/graph/onnx/import/pass.h"
#include "reel/graph/onnx/import/sharing.h"
#include "reel/graph/onnx/import/signature.h"
#include "reel/graph/onnx/import/weights.h"
#include "reel/graph/onnx/onnx.h"
#include "reel/graph/trace/named_trace.h"

namespace reel {
namespace internal::onnx {
namespace {

// Each costs some twenty traces.
constexpr std::size_t kMostDimensions = 16;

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

  ProbedGraph import() {
    std::set<std::string> names;
    for (const TensorSpec& input : inputs_) {
      for (const Extent& extent : input.shape) names.insert(extent.name);
    }
    names.erase("");
    check_dimension_count(names.size(), kMostDimensions);

    const auto body = [&](const Leaves& arguments) { return leaves_of(run(arguments.tensors)); };
    ProbedGraph traced;
    try {
      traced = trace_named(body, inputs_, map_each(model_.outputs, &Declaration::name));
    } catch (const Error& error) {
      if (names.empty()) throw;
      fail(error.kind(), error.what(), "; if the model takes only some sizes of ",
           absl::StrJoin(names, " and "), ", give one (--size, or OnnxOptions::sizes)");
    }
    make_constants(traced.graph);
    const Sizes smallest = smallest_sizes(traced.graph);
    try {
      check_sizes(traced.graph, smallest);
    } catch (const Error&) {
      // A trace at those sizes can name the node.
      trace_named(body, with_sizes(inputs_, smallest), {});
      throw;
    }
    return traced;
  }

 private:
  static void check_sizes(const Function& function, const Sizes& smallest) {
    for (const Value& value : function.values) check_size(value, smallest);
    for (const Node& node : function.nodes)
      for_each_body(node.attributes, [&](const Body& body) { check_sizes(*body, smallest); });
  }

  std::vector<Tensor> run(std::span<const Tensor> arguments) {
    Pass pass(model_, fixed_);
    for (std::size_t i = 0; i < inputs_.size(); ++i)
      pass.define(inputs_[i].name, arguments[i], examples_[inputs_[i].name]);
    for (const auto& [name, value, trainable, origin] : model_.initializers) {
      if (const auto variable = variables_.find(name); variable != variables_.end()) {
        pass.define(name, variable->second, value);
      } else {
        pass.define(name, value);
      }
    }
    return pass.run();
  }

  // Of the inputs and Variables whose values the trace relied on.
  void make_constants(Function& graph) const {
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
};

void move_to(Device device, Function& function) {
  for (Value& value : function.values) value.device = device;
  for (Constant& constant : function.constants) constant.tensor = constant.tensor.to(device);
  for (const VariableSlot& slot : function.variables) slot.variable.to(device);
  for (Node& node : function.nodes) {
    for_each_body(node.attributes, [&](Body& body) {
      Function moved = *body;
      move_to(device, moved);
      body = as_body(std::move(moved));
    });
  }
}

ProbedGraph import_model(const Model& model, const OnnxOptions& options) {
  const RecorderScope unrecorded(nullptr);
  const NoGrad no_grad;
  const ScopedValue unobserved(context.observer, nullptr);
  ProbedGraph imported = Importer(model, options).import();
  move_to(options.device, imported.graph);
  return imported;
}

// Some operators mean something else at some sizes, as a Squeeze with no axes does at 1. A call at
// those imports the model again.
OtherSizes importer_of(Model model, const OnnxOptions& options, const std::filesystem::path& path) {
  return [shared = std::make_shared<const Model>(std::move(model)), options,
          path](const Sizes& sizes) {
    OnnxOptions fixed = options;
    fixed.sizes.insert(sizes.begin(), sizes.end());
    try {
      return import_model(*shared, fixed).graph;
    } catch (const Error& error) {
      fail(error.kind() == ErrorKind::kFile ? ErrorKind::kShape : error.kind(), path.string(),
           " cannot run with ", sizes_text(sizes), ": ", error.what());
    }
  };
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
    auto [function, has_other_cases] = onnx::import_model(model, options);
    Graph graph =
        make_graph(std::move(function),
                   has_other_cases ? onnx::importer_of(model, options, path) : OtherSizes());
    onnx::check_outputs(model, graph.outputs());
    onnx::check_trainable(graph, options);
    return graph;
  });
}

}  // namespace reel
