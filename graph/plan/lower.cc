// Turns a graph into steps over buffers.

#include <algorithm>

#include "reel/core/dispatch/backend.h"
#include "reel/core/ir/primitives.h"
#include "reel/graph/passes/fusion.h"
#include "reel/graph/plan/plan.h"

namespace reel::internal {
namespace {

class Lowering {
 public:
  explicit Lowering(const Function& graph)
      : graph_(graph), operands_(graph.values.size()), wants_dense_(graph.values.size()) {
    if (!graph.values.empty()) plan_.device = graph.values[0].device;
    for (const Value& value : graph.values) {
      if (value.device == plan_.device) continue;
      fail(ErrorKind::kDevice,
           "compile: a plan runs on one device, but the function has tensors on ", plan_.device,
           " and on ", value.device);
    }
    const auto bind = [&](ValueId value, Buffer::Kind kind) {
      operands_[value] = add_buffer(graph.type(value), kind);
    };
    for (const Port& input : graph.inputs) bind(input.value, Buffer::Kind::kInput);
    for (const Draw& draw : graph.draws) bind(draw.value, Buffer::Kind::kInput);
    for (const VariableSlot& slot : graph.variables) bind(slot.before, Buffer::Kind::kVariable);
    for (const Constant& constant : graph.constants) bind(constant.value, Buffer::Kind::kConstant);
    for (const Port& output : graph.outputs) {
      outputs_.push_back(add_buffer(graph.type(output.value), Buffer::Kind::kOutput));
    }
    for (const ValueId result : graph.results()) wants_dense_[result] = true;
    for (const Node& node : graph.nodes) {
      if (is_loop(node.op->kind) || node.op == &kTranspose) continue;
      for (const ValueId input : node.inputs) wants_dense_[input] = true;
    }
  }

  Plan run() && {
    const std::vector<int> roots = find_fusion_roots(graph_);
    std::vector<std::vector<const Node*>> groups(roots.size());
    for (std::size_t i = 0; i < roots.size(); ++i) {
      const Node& node = graph_.nodes[i];
      if (node.op->kind == OpKind::kView) {
        lower_view(node);
      } else if (!is_loop(node.op->kind)) {
        lower_kernel(node);
      } else {
        groups[roots[i]].push_back(&node);
        if (std::cmp_equal(roots[i], i)) lower_loop(groups[i]);
      }
    }
    deliver_outputs();
    deliver_updates();
    reuse_inputs();
    for (Step& step : plan_.steps) {
      for (Operand& input : step.inputs) input.buffer = homes_[input.buffer];
      for (Operand& result : step.results) result.buffer = homes_[result.buffer];
    }
    return std::move(plan_);
  }

 private:
  static constexpr int kNoStep = -1;

  Operand add_buffer(const TensorType& type, Buffer::Kind kind = Buffer::Kind::kTemporary) {
    const auto buffer = static_cast<int>(plan_.buffers.size());
    plan_.buffers.push_back({kind, type.bytes()});
    homes_.push_back(buffer);
    writers_.push_back(kNoStep);
    first_readers_.push_back(kNoStep);
    last_readers_.push_back(kNoStep);
    return {buffer, Layout::dense(type)};
  }

  void add_step(Step step) {
    const auto index = static_cast<int>(plan_.steps.size());
    for (const Operand& input : step.inputs) {
      if (std::exchange(last_readers_[input.buffer], index) == kNoStep)
        first_readers_[input.buffer] = index;
    }
    for (const Operand& result : step.results) writers_[result.buffer] = index;
    if (step.can_fail()) last_fallible_ = index;
    plan_.steps.push_back(std::move(step));
  }

  void add_step_for(const Node& node, std::vector<Instruction> program,
                    std::vector<Operand> inputs) {
    Step step{node.op, node.attributes, std::move(program), std::move(inputs)};
    for_each_body(node.attributes,
                  [&](const Body& body) { step.bodies.push_back(make_plan(*body)); });
    for (const ValueId result : node.results) {
      step.results.push_back(operands_[result] = add_buffer(graph_.type(result)));
    }
    add_step(std::move(step));
  }

  Operand copy(const Operand& from, const Operand& to) {
    add_step({&kCopy, {}, {{&kCopy, from.layout.dtype, {0}}}, {from}, {to}});
    return to;
  }
  Operand dense_copy(const Operand& from) { return copy(from, add_buffer(from.layout)); }

  void lower_view(const Node& node) {
    const Shape& shape = graph_.shape(node.results[0]);
    Operand source = operands_[node.inputs[0]];
    std::optional<Layout> layout;
    while (!(layout = node.op->view(node.attributes, source.layout, shape)))
      source = dense_copy(source);
    operands_[node.results[0]] = {source.buffer, *std::move(layout)};
  }

  void lower_kernel(const Node& node) {
    std::vector<Operand> inputs;
    for (const ValueId value : node.inputs) {
      Operand& input = operands_[value];
      const bool is_taken =
          node.op->is_control
              ? input.layout.is_dense()
              : backend_for(plan_.device).accepts(*node.op, inputs.size(), input.layout);
      if (!is_taken) input = dense_copy(input);
      inputs.push_back(input);
    }
    add_step_for(node, {}, std::move(inputs));
  }

  void lower_loop(const std::vector<const Node*>& group) {
    const Node& root = *group.back();
    ValueIds made;
    ValueIds numbered;  // As an instruction's arguments count them.
    for (const Node* node : group) {
      for (const ValueId input : node->inputs) {
        if (std::ranges::count(made, input) + std::ranges::count(numbered, input) == 0)
          numbered.push_back(input);
      }
      made.push_back(node->results[0]);
    }
    std::vector<Operand> inputs;
    for (const ValueId input : numbered) {
      inputs.push_back(operands_[input].broadcast(loop_shape(graph_, root)));
    }
    numbered.append(made.begin(), made.end());

    std::vector<Instruction> program;
    for (const Node* node : group) {
      if (node->op->kind != OpKind::kElementwise) continue;
      program.push_back({node->op, graph_.type(node->results[0]).dtype});
      for (const ValueId input : node->inputs) {
        program.back().arguments.push_back(
            static_cast<int>(std::ranges::find(numbered, input) - numbered.begin()));
      }
    }
    add_step_for(root, std::move(program), std::move(inputs));
    if (root.op->kind == OpKind::kElementwise && root.op != &kCopy && !wants_dense_[made.back()])
      follow_inputs(plan_.steps.back(), operands_[made.back()].layout);
  }

  // Where the inputs of an elementwise step are transposed alike, it runs in their order, and so
  // leaves its `result` transposed too. That carries a convolution's layout on to the next.
  static void follow_inputs(Step& step, Layout& result) {
    std::optional<Shape> order;
    for (const Operand& input : step.inputs) {
      const std::optional<Shape> its_order = input.layout.memory_order();
      if (order && its_order && order != its_order) return;
      if (its_order) order = its_order;
    }
    if (!order) return;
    for (Operand& input : step.inputs) input.layout = input.layout.transposed(*order);
    const Layout stored = step.results[0].layout = Layout::dense(result.transposed(*order));
    for (std::int64_t i = 0; i < std::ssize(*order); ++i)
      result.strides[(*order)[i]] = stored.strides[i];
  }

  // An elementwise step writes over a temporary that no other step reads.
  void reuse_inputs() {
    for (const Step& step : plan_.steps) {
      const Operand& result = step.results[0];
      if (step.op->kind != OpKind::kElementwise || !is_movable(result)) continue;
      for (const auto& [buffer, layout] : step.inputs) {
        const auto is_safe = [&](const Operand& input) {
          return input.buffer != buffer ||
                 (is_movable(input) && input.layout.dtype == result.layout.dtype);
        };
        if (first_readers_[buffer] == last_readers_[buffer] &&
            std::ranges::all_of(step.inputs, is_safe))
          homes_[result.buffer] = homes_[buffer];
      }
    }
  }

  // Whether `value` is the whole of a temporary, which could as well be another buffer.
  bool is_movable(const Operand& value) const {
    const Buffer& buffer = plan_.buffers[homes_[value.buffer]];
    return buffer.kind == Buffer::Kind::kTemporary && value.layout.is_dense() &&
           value.layout.bytes() == buffer.bytes;
  }

  // Whether the step that makes `value` may write it straight over a Variable's old value.
  bool can_overwrite(const Operand& value, int variable) const {
    const int writer = writers_[value.buffer];
    if (last_fallible_ >= writer || last_readers_[variable] > writer) return false;
    const Step& step = plan_.steps[writer];
    // A body cannot tell that one of its outputs is a Variable, whose writes a backend may hold
    // back.
    if (!step.bodies.empty()) return false;
    for (std::size_t i = 0; i < step.inputs.size(); ++i) {
      if (step.inputs[i].buffer != variable) continue;
      const std::size_t twin = step.op->kind == OpKind::kElementwise ? 0 : i;
      const bool allowed = step.op->kind == OpKind::kElementwise || step.op->updates_in_place;
      if (!allowed || twin >= step.results.size() || step.results[twin].buffer != value.buffer ||
          !step.inputs[i].layout.is_dense() ||
          step.inputs[i].layout.count() != value.layout.count()) {
        return false;
      }
    }
    return true;
  }

  void deliver_outputs() {
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      const Operand& value = operands_[graph_.outputs[i].value];
      if (is_movable(value)) {
        homes_[value.buffer] = outputs_[i].buffer;
      } else {
        copy(value, outputs_[i]);
      }
    }
  }

  void deliver_updates() {
    struct Update {
      Operand value;
      Operand variable;
    };
    std::vector<Update> updates;
    for (const VariableSlot& slot : graph_.variables) {
      if (slot.after == kNoValue) continue;
      Operand value = operands_[slot.after];
      // A Variable's old value is set aside before any Variable is written.
      if (plan_.buffers[value.buffer].kind == Buffer::Kind::kVariable) value = dense_copy(value);
      updates.push_back({value, operands_[slot.before]});
    }
    for (const auto& [value, variable] : updates) {
      if (is_movable(value) && can_overwrite(value, variable.buffer)) {
        homes_[value.buffer] = variable.buffer;
      } else {
        copy(value, variable);
      }
    }
  }

  const Function& graph_;
  Plan plan_;
  std::vector<Operand> operands_;  // One to a value.
  std::vector<bool> wants_dense_;
  std::vector<Operand> outputs_;

  // One to a buffer. A temporary's home is the output, Variable or other temporary that it turns
  // out to be.
  std::vector<int> homes_;
  std::vector<int> writers_;
  std::vector<int> first_readers_;
  std::vector<int> last_readers_;
  int last_fallible_ = kNoStep;
};

}  // namespace

Plan make_plan(const Function& graph) { return Lowering(graph).run(); }

}  // namespace reel::internal
