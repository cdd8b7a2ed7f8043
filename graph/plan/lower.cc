// Turns a graph into steps over buffers.

#include <algorithm>
#include <utility>

#include <absl/container/flat_hash_map.h>

#include "reel/core/dispatch/backend.h"
#include "reel/core/ir/primitives.h"
#include "reel/core/ops/control/operands.h"
#include "reel/graph/fused/sparse_rows.h"
#include "reel/graph/passes/fusion.h"
#include "reel/graph/plan/bands.h"
#include "reel/graph/plan/memory_order.h"
#include "reel/graph/plan/plan.h"

namespace reel::internal {
namespace {

class Lowering {
 public:
  explicit Lowering(const Function& graph)
      : graph_(graph),
        operands_(graph.values.size()),
        wants_dense_(find_dense_values(graph)),
        uses_(count_uses(graph)) {
    if (!graph.values.empty()) plan_.device = graph.values[0].device;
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
  }

  // `carries` is how many of the outputs of a loop's body become its inputs in the next turn.
  Plan run(std::size_t carries) && {
    for (const FusedNodes& group : fuse_loops(graph_)) {
      const Node& node = graph_.nodes[group.back()];
      if (node.op->kind == OpKind::kView) {
        lower_view(node);
      } else if (is_loop(node.op->kind)) {
        lower_loop(group);
      } else {
        lower_kernel(node);
      }
    }
    for (const ValueId result : graph_.results()) ++deliveries_[operands_[result].buffer];
    deliver_outputs(carries);
    deliver_updates();
    reuse_inputs();
    for (Step& step : plan_.steps) {
      for (Operand& input : step.inputs) input.buffer = homes_[input.buffer];
      for (Operand& result : step.results) result.buffer = homes_[result.buffer];
    }
    if (plan_.device.is_cpu()) join_in_bands(plan_, /*is_in_loop=*/carries > 0);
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
    deliveries_.push_back(0);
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

  Operand copy(const Operand& from, const Operand& to) {
    add_step({&kCopy, {}, {{&kCopy, from.layout.dtype, {0}}}, {from}, {to}});
    return to;
  }
  Operand dense_copy(const Operand& from) { return copy(from, add_buffer(from.layout)); }

  void lower_view(const Node& node) {
    const ValueId result = node.results[0];
    const Operand& source = operands_[node.inputs[0]];
    if (auto layout = node.op->view(node.attributes, source.layout, graph_.shape(result))) {
      operands_[result] = {source.buffer, *std::move(layout)};
    } else if (node.op != &kReshape || wants_dense_[result] || !reshape_in_order(source, result)) {
      operands_[node.inputs[0]] = dense_copy(source);
      lower_view(node);
    }
  }

  // A reshape that has to copy keeps the innermost axis of its source innermost, if it can. So an
  // image stays channels-last when it is upsampled or its channels are shuffled.
  bool reshape_in_order(Operand source, ValueId result) {
    const std::optional<Layout> target = with_same_innermost(source.layout, graph_.type(result));
    const std::optional<Layout> parts =
        target ? target->reshaped(source.layout.shape) : std::nullopt;
    const std::optional<Shape> order = parts ? parts->memory_order() : std::nullopt;
    if (!target || !order) return false;
    source.layout = source.layout.transposed(*order);
    operands_[result] = {dense_copy(source).buffer, *target};
    return true;
  }

  void lower_kernel(const Node& node) {
    Step step{node.op, node.attributes};
    std::vector<Operand>& inputs = step.inputs;
    for (const ValueId value : node.inputs) {
      Operand& input = operands_[value];
      const bool is_taken =
          node.op->is_control
              ? input.layout.is_dense()
              : backend_for(plan_.device).accepts(*node.op, inputs.size(), input.layout);
      if (!is_taken) input = dense_copy(input);
      inputs.push_back(input);
    }
    const std::size_t carries =
        Loop::is_one(*node.op) ? Loop(*node.op, node.attributes).carries : 0;
    for_each_body(node.attributes,
                  [&](const Body& body) { step.bodies.push_back(Lowering(*body).run(carries)); });
    for (const ValueId result : node.results)
      step.results.push_back(operands_[result] = add_buffer(graph_.type(result)));
    if (node.op == &kConcat && !wants_dense_[node.results[0]]) follow_inputs(step, node.results);
    add_step(std::move(step));
  }

  void lower_loop(const FusedNodes& group) {
    const Node& root = graph_.nodes[group.back()];
    Step step{root.op, root.attributes};
    // Each value's number, as an instruction's arguments count them.
    absl::flat_hash_map<ValueId, int> numbers;
    for (const int index : group) {
      for (const ValueId input : graph_.nodes[index].inputs) {
        --uses_[input];
        if (numbers.try_emplace(input, step.inputs.size()).second)
          step.inputs.push_back(operands_[input].broadcast(loop_shape(graph_, root)));
      }
      numbers[graph_.nodes[index].results[0]] = 0;
    }

    ValueIds results;
    for (const int index : group) {
      const Node& node = graph_.nodes[index];
      const ValueId value = node.results[0];
      const bool is_kept = uses_[value] > 0;
      numbers[value] = node.op->kind == OpKind::kReduction
                           ? numbers.at(node.inputs[0])
                           : add_instruction(step, node, numbers, is_kept);
      if (!is_kept) continue;
      results.push_back(value);
      step.kept.push_back(numbers[value]);
      step.results.push_back(operands_[value] = add_buffer(graph_.type(value)));
    }
    if (root.op->kind == OpKind::kElementwise &&
        std::ranges::none_of(results, [&](ValueId result) { return wants_dense_[result]; }))
      follow_inputs(step, results);
    add_step(std::move(step));
  }

  // Returns the number of its value. Each copy of a repeated op is the one instruction.
  int add_instruction(Step& step, const Node& node,
                      const absl::flat_hash_map<ValueId, int>& numbers, bool is_kept) const {
    Instruction instruction{node.op, graph_.type(node.results[0]).dtype};
    for (const ValueId input : node.inputs) instruction.arguments.push_back(numbers.at(input));
    const auto place =
        (is_kept ? step.program.end() : std::ranges::find(step.program, instruction)) -
        step.program.begin();
    if (place == std::ssize(step.program)) step.program.push_back(std::move(instruction));
    return static_cast<int>(std::ssize(step.inputs) + place);
  }

  // Where the inputs of an elementwise step or a join are transposed alike, it runs in their order,
  // and so leaves its results transposed too. That carries a convolution's layout on to the next.
  void follow_inputs(Step& step, const ValueIds& results) {
    const std::optional<Shape> order = common_order(step.inputs);
    if (!order) return;
    for (Operand& input : step.inputs) input.layout = input.layout.transposed(*order);
    if (step.op == &kConcat)
      step.attributes[0] = std::ranges::find(*order, step.attributes.integer(0)) - order->begin();
    for (std::size_t i = 0; i < results.size(); ++i) {
      Layout& result = operands_[results[i]].layout;
      result = in_order(result, *order);
      step.results[i].layout = result.transposed(*order);
    }
  }

  // Whether a step may write a result over `buffer`. It must read that with the result's layout. A
  // loop must not read it after the instruction that makes the result, and any other op must update
  // it in place.
  static bool may_write_over(const Step& step, std::size_t result, int buffer) {
    const Layout& written = step.results[result].layout;
    const auto allows = [&](int input) {
      if (step.op->kind != OpKind::kElementwise)
        return step.op->updates_in_place && std::cmp_equal(input, result);
      return std::ranges::none_of(
          std::span(step.program).subspan(step.kept_value(result) + 1 - step.inputs.size()),
          [&](const Instruction& later) { return std::ranges::count(later.arguments, input) > 0; });
    };
    for (int i = 0; i < std::ssize(step.inputs); ++i) {
      const auto& [its_buffer, layout] = step.inputs[i];
      if (its_buffer == buffer &&
          (!layout.is_dense() || layout.offset != 0 || layout.dtype != written.dtype ||
           layout.count() != written.count() || !allows(i)))
        return false;
    }
    return true;
  }

  // Whether the step may write a result over a temporary. A loop does so only if it is the one
  // reader, since it would otherwise have to wait for the others.
  bool is_spare(const Step& step, std::size_t result, const Operand& input) const {
    const int reader = (step.op->updates_in_place ? last_readers_ : first_readers_)[input.buffer];
    return reader == last_readers_[input.buffer] && &plan_.steps[reader] == &step &&
           is_movable(input) && may_write_over(step, result, input.buffer);
  }

  void reuse_inputs() {
    for (const Step& step : plan_.steps) {
      if (step.op->kind != OpKind::kElementwise && !step.op->updates_in_place) continue;
      SmallVector<int, 4> taken;
      for (std::size_t i = 0; i < step.results.size(); ++i) {
        const auto spare = std::ranges::find_if(step.inputs, [&](const Operand& input) {
          return std::ranges::count(taken, input.buffer) == 0 && is_spare(step, i, input);
        });
        if (spare == step.inputs.end() || !is_movable(step.results[i])) continue;
        taken.push_back(spare->buffer);
        homes_[step.results[i].buffer] = homes_[spare->buffer];
      }
    }
  }

  // Whether `value` is the whole of a temporary, which could as well be another buffer.
  bool is_movable(const Operand& value) const {
    const Buffer& buffer = plan_.buffers[homes_[value.buffer]];
    return buffer.kind == Buffer::Kind::kTemporary && value.layout.is_dense() &&
           value.layout.bytes() == buffer.bytes;
  }

  // The step that makes `value`, and which of its results that is.
  std::pair<const Step&, std::size_t> origin(const Operand& value) const {
    const Step& step = plan_.steps[writers_[value.buffer]];
    return {step,
            std::ranges::find(step.results, value.buffer, &Operand::buffer) - step.results.begin()};
  }

  // Whether the step that makes `value` may write it over the old value of a Variable or a carry.
  bool may_overwrite(const Operand& value, int old) const {
    const int writer = writers_[value.buffer];
    const bool is_variable = plan_.buffers[old].kind == Buffer::Kind::kVariable;
    if (!is_movable(value) || (is_variable && last_fallible_ >= writer) ||
        last_readers_[old] > writer)
      return false;
    const auto [step, result] = origin(value);
    // A body cannot tell that one of its outputs is a Variable, whose writes a backend may hold
    // back.
    return step.bodies.empty() && may_write_over(step, result, old);
  }

  // Has it do so if it may, and returns whether it did. Where that step updates a temporary in
  // place, so may the step before it.
  bool overwrite(const Operand& value, int old) {
    for (const Operand* link = &value; may_overwrite(*link, old);) {
      homes_[link->buffer] = old;
      const auto [step, result] = origin(*link);
      if (!step.op->updates_in_place) return true;
      link = &step.inputs[result];
      if (deliveries_[link->buffer] > 0 || !is_spare(step, result, *link) ||
          !may_overwrite(*link, old))
        return true;
    }
    return false;
  }

  void deliver_outputs(std::size_t carries) {
    const auto deliver = [&](std::size_t i) {
      const Operand& value = operands_[graph_.outputs[i].value];
      if (is_movable(value)) {
        homes_[value.buffer] = outputs_[i].buffer;
      } else {
        copy(value, outputs_[i]);
      }
    };
    // The others come first, since their copies may read a carry's old value.
    std::vector<std::size_t> written_in_part;
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      const int writer = writers_[operands_[graph_.outputs[i].value].buffer];
      if (i < carries && writer != kNoStep && plan_.steps[writer].op == &kWriteRows) {
        written_in_part.push_back(i);
      } else {
        deliver(i);
      }
    }
    for (const std::size_t i : written_in_part) {
      if (overwrite(operands_[graph_.outputs[i].value], static_cast<int>(i))) {
        plan_.carries_in_place.push_back(i);
      } else {
        deliver(i);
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
      if (!overwrite(value, variable.buffer)) copy(value, variable);
    }
  }

  const Function& graph_;
  Plan plan_;
  std::vector<Operand> operands_;  // One to a value.
  std::vector<bool> wants_dense_;
  std::vector<int> uses_;  // Less those by the loops so far.
  std::vector<Operand> outputs_;

  // One to a buffer. A temporary's home is the output, Variable or other temporary that it turns
  // out to be.
  std::vector<int> homes_;
  std::vector<int> writers_;
  std::vector<int> first_readers_;
  std::vector<int> last_readers_;
  std::vector<int> deliveries_;  // How many of the graph's results it holds.
  int last_fallible_ = kNoStep;
};

}  // namespace

Plan make_plan(const Function& graph) { return Lowering(graph).run(/*carries=*/0); }

}  // namespace reel::internal
