// A model becomes a graph by being traced, as any function is.

#include <algorithm>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/strings/str_join.h>

#include "reel/core/column.h"
#include "reel/core/io/file.h"
#include "reel/core/io/json.h"
#include "reel/core/no_grad.h"
#include "reel/core/ops.h"
#include "reel/graph/as_input.h"
#include "reel/graph/dimensions.h"
#include "reel/graph/limits.h"
#include "reel/graph/onnx/evaluator.h"
#include "reel/graph/onnx/onnx.h"
#include "reel/graph/onnx/operators.h"
#include "reel/graph/onnx/signature.h"
#include "reel/graph/trace.h"

namespace reel {
namespace internal::onnx {
namespace {

// Each costs two traces.
constexpr std::size_t kMostDimensions = 16;

// A mask holds an infinity, or the largest number of its dtype in place of one.
bool is_mask(const Tensor& value) {
  const double limit = value.is<Float16>() ? 65504 : 1e30;
  return !all(abs(value) < limit).item<bool>();
}

// ONNX does not tell weights from constants. PyTorch calls what it has worked out itself "val_1"
// and so on, which is a weight, perhaps transposed, unless all its elements are equal.
bool is_weight(const Initializer& initializer) {
  const Tensor& value = initializer.value;
  if (!is_floating(value.dtype()) || value.rank() == 0 || value.size() == 0 || is_mask(value))
    return false;
  return !initializer.name.starts_with("val_") || (max(value) != min(value)).item<bool>();
}

std::map<std::string, Variable> make_variables(const Model& model) {
  absl::flat_hash_set<std::string_view> statistics;
  for (const ModelNode& node : model.nodes) {
    if (node.type == "BatchNormalization" && node.inputs.size() == 5)
      statistics.insert(node.inputs.begin() + 3, node.inputs.end());
  }
  std::map<std::string, Variable> variables;
  for (const Initializer& initializer : model.initializers) {
    const auto& [name, value, trainable] = initializer;
    if (trainable || is_weight(initializer))
      variables.emplace(name,
                        Variable(value, {trainable.value_or(!statistics.contains(name)), name}));
  }
  return variables;
}

// One pass through the nodes, while tracing.
class Pass {
 public:
  Pass(const Model& model, bool checks_sizes, TensorMap& fixed)
      : model_(model), checks_sizes_(checks_sizes), evaluator_(builder_, fixed) {}

  void define(const std::string& name, const Tensor& value) {
    if (!values_.emplace(name, value).second)
      refuse("the name ", excerpt(name), " is defined twice");
  }

  // For an input or a Variable.
  void define(const std::string& name, const Tensor& traced, const Tensor& known) {
    define(name, traced);
    evaluator_.describe(traced, name, known);
  }

  std::vector<Tensor> run() {
    for (const ModelNode& node : model_.nodes)
      with_context([&] { return label_of(node); }, [&] { run(node); });
    return column(model_.outputs, [&](const Declaration& output) {
      return with_context([&] { return "output " + excerpt(output.name); },
                          [&] { return lookup(output.name); });
    });
  }

 private:
  Tensor lookup(const std::string& name) const {
    if (name.empty()) return {};
    const auto found = values_.find(name);
    if (found == values_.end())
      refuse("it reads ", excerpt(name), ", which nothing before it defines");
    return found->second;
  }

  void run(const ModelNode& node) {
    if (node.outputs.empty()) refuse("it has no outputs");
    const std::vector<Value>& recorded = builder_.recorded().values;
    const std::size_t first_new = recorded.size();
    NodeCall call(node, model_.opset,
                  column(node.inputs, [&](const std::string& name) { return lookup(name); }),
                  evaluator_);
    const Outputs results = find_operator(node.type)->run(call);
    call.finish();
    for (std::size_t i = first_new; i < recorded.size() && checks_sizes_; ++i)
      check_size(recorded[i].type);
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i].empty()) continue;
      if (i >= results.size()) refuse("its output ", i, " is not supported");
      define(node.outputs[i], results[i]);
    }
  }

  const Model& model_;
  bool checks_sizes_;
  const GraphBuilder& builder_ = dynamic_cast<const GraphBuilder&>(*active_recorder());
  Evaluator evaluator_;
  absl::flat_hash_map<std::string_view, Tensor> values_;
};

class Importer {
 public:
  Importer(const Model& model, const OnnxOptions& options)
      : model_(model), inputs_(input_specs(model, options)) {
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
    // The limits hold with each dimension at 1.
    Sizes dimensions;
    for (const TensorSpec& input : inputs_) {
      for (const Extent& extent : input.shape) {
        if (!extent.name.empty()) dimensions[extent.name] = 1;
      }
    }
    check_dimension_count(dimensions.size(), kMostDimensions);
    GraphData graph;
    try {
      graph = trace(with_sizes(inputs_, dimensions), /*checks_sizes=*/true);
      if (!dimensions.empty()) graph = trace(inputs_, /*checks_sizes=*/false);
    } catch (const Error& error) {
      if (dimensions.empty()) throw;
      fail(error.kind(), error.what(), "; if the model takes only some sizes of ",
           absl::StrJoin(column(dimensions, &Sizes::value_type::first), " or "), ", give one");
    }
    make_constants(graph);
    return graph;
  }

 private:
  GraphData trace(const std::vector<TensorSpec>& inputs, bool checks_sizes) {
    const auto body = [&](const Leaves& arguments) {
      Pass pass(model_, checks_sizes, fixed_);
      for (std::size_t i = 0; i < inputs.size(); ++i)
        pass.define(inputs[i].name, arguments.tensors[i], examples_[inputs[i].name]);
      for (const auto& [name, value, trainable] : model_.initializers) {
        if (const auto variable = variables_.find(name); variable != variables_.end()) {
          pass.define(name, variable->second, value);
        } else {
          pass.define(name, value);
        }
      }
      return leaves_of(pass.run());
    };
    return data_of(
        trace_graph(body, inputs.size(), inputs, column(model_.outputs, &Declaration::name)));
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
  std::map<std::string, Variable> variables_ = make_variables(model_);
  TensorMap examples_;
  TensorMap fixed_;
};

GraphData moved_to(Device device, GraphData graph) {
  for (Value& value : graph.values) value.device = device;
  for (Constant& constant : graph.constants) constant.tensor = constant.tensor.to(device);
  for (const VariableSlot& slot : graph.variables) slot.variable.to(device);
  return graph;
}

}  // namespace
}  // namespace internal::onnx

Graph load_onnx(const std::filesystem::path& path, const OnnxOptions& options) {
  using namespace internal;
  forbid_while_tracing("load a graph");
  const RecorderScope unrecorded(nullptr);
  const NoGrad no_grad;
  std::ifstream file = open_file(path);
  return with_context([&] { return path.string(); },
                      [&] {
                        const onnx::Model model = onnx::read_model(file, path);
                        Graph graph = make_graph(onnx::moved_to(
                            options.device, onnx::Importer(model, options).import()));
                        onnx::check_outputs(model, graph.outputs());
                        return graph;
                      });
}

}  // namespace reel
