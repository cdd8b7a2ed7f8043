#include "reel/core/ops/control/control.h"

#include "reel/core/dispatch/apply.h"
#include "reel/core/dispatch/bodies.h"
#include "reel/core/ops/basic.h"
#include "reel/core/ops/control/operands.h"
#include "reel/core/tensor/origin.h"

namespace reel::internal {
namespace {

// A loop takes one draw for each in its body, and each turn moves that draw's seed on by a step.
// The seed is first multiplied by odd numbers, so that the turns of an inner loop do not retrace
// those of an outer one. The draw's number is kept, so no two draws meet.
Tensor first_position(const Tensor& draw) {
  return draw * tensor({0x85EBCA6BU, 0xC2B2AE35U, 1U, 1U}, {4}, draw.device());
}

Tensor next_position(const Tensor& position) {
  return position + tensor({0x7F4A7C15U, 0x9E3779B9U, 0U, 0U}, {4}, position.device());
}

void check_same_type(std::string_view name, std::string_view what, const Tensor& a,
                     std::string_view a_is, const Tensor& b, std::string_view b_is) {
  if (type_of(a) != type_of(b)) {
    fail(mismatch_kind(type_of(a), type_of(b)), name, ": ", what, " is ", type_of(a), ' ', a_is,
         " and ", type_of(b), ' ', b_is);
  }
  if (a.device() != b.device()) {
    fail(ErrorKind::kDevice, name, ": ", what, " is on ", a.device(), ' ', a_is, " and on ",
         b.device(), ' ', b_is);
  }
}

// Assigns the Variables their results, which start at `first`, and leaves out the `hidden` results
// from there on.
Tensors deliver(const Tensors& results, std::size_t first, std::size_t hidden,
                const std::vector<Variable>& variables) {
  for (std::size_t i = 0; i < variables.size(); ++i) variables[i].assign(results[first + i]);
  Tensors shown(results.begin(), results.begin() + first);
  shown.append(results.begin() + first + hidden, results.end());
  return shown;
}

// The body of a loop, whose carries are the user's, then the Variables that it assigns, and then
// the positions of its draws.
class TracedLoop {
 public:
  // The first `unseen` carries are not the user's.
  TracedLoop(std::string_view name, const Turn& turn, std::span<const Tensor> carries,
             std::span<const Tensor> sequences, std::size_t unseen = 0)
      : given_(carries.size()) {
    BodyBuilder::Operands carried{{}, {carries.begin(), carries.end()}};
    BodyBuilder::Operands sliced{{}, {sequences.begin(), sequences.end()}};
    ValueIds outputs;
    {
      const TraceScope scope(builder_);
      Tensors state;
      Tensors slices;
      for (const Tensor& x : carries)
        state.push_back(argument(x, x.shape(), /*may_have_history=*/true));
      for (const Tensor& x : sequences)
        slices.push_back(argument(x, sub_shape(x.shape(), 1, x.rank()), has_history(x)));
      const Tensors next = turn(state, slices);

      for (std::size_t i = 0; i < given_; ++i) {
        check_same_type(name, to_text("tensor ", i - unseen, " of the carry"), state[i],
                        "before a turn", next[i], "after it");
        check_backward(name, state[i], has_history(carries[i]) || has_history(next[i]));
      }
      for (const Tensor& slice : slices) check_backward(name, slice, /*has_more=*/true);
      carried.inner = builder_.values_of(state, name);
      sliced.inner = builder_.values_of(slices, name);
      outputs = trace_outputs(name, next);
    }

    carried.append(builder_.operands_for(variables_));
    BodyBuilder::Operands draws = builder_.new_draws();
    for (Tensor& draw : draws.outer) draw = first_position(draw);
    carried.append(draws);
    carries_ = carried.inner.size();
    carried.append(sliced);
    carried.append(builder_.captures(variables_));
    body_ = builder_.body(carried.inner, outputs);
    operands_ = std::move(carried.outer);
  }

  const Body& body() const { return body_; }
  std::int64_t carries() const { return static_cast<std::int64_t>(carries_); }

  Tensors apply(const Op& op, const Attributes& attributes) const {
    if (body_->outputs.empty()) return {};
    return deliver(apply_all(op, operands_, attributes), given_, carries_ - given_, variables_);
  }

 private:
  Tensor argument(const Tensor& like, const Shape& shape, bool may_have_history) {
    Tensor x = builder_.placeholder({like.dtype(), shape}, like.device());
    if (may_have_history && is_inexact(x.dtype()) && context.keeps_history)
      TensorAccess::set_origin(x, make_ref<CarriedOrigin>());
    return x;
  }

  static void check_backward(std::string_view name, const Tensor& argument, bool has_more) {
    const auto* origin = static_cast<const CarriedOrigin*>(TensorAccess::origin(argument).get());
    if (origin != nullptr && origin->has_stopped_backward && has_more) {
      fail(ErrorKind::kTrace, "backward: inside ", name,
           " a gradient cannot follow an argument of ",
           "the body back to earlier work; call it after the loop, or cut the argument off with "
           "stop_gradient()");
    }
  }

  ValueIds trace_outputs(std::string_view name, const Tensors& next) {
    Tensors outputs(next.begin(), next.begin() + given_);
    variables_ = builder_.assigned();
    for (const Variable& variable : variables_) outputs.push_back(builder_.read(variable));
    for (const Draw& draw : builder_.recorded().draws)
      outputs.push_back(next_position(builder_.tensor_of(draw.value)));
    outputs.append(next.begin() + given_, next.end());
    return builder_.values_of(outputs, name);
  }

  BodyBuilder builder_;
  std::size_t given_;
  std::size_t carries_ = 0;
  std::vector<Variable> variables_;
  Body body_;
  Tensors operands_;
};

// One of the two bodies of a branch, which share a builder and so have the same inputs.
struct TracedBranch {
  TracedBranch(BodyBuilder& builder, const std::function<Tensors()>& branch) {
    const TraceScope scope(builder);
    results = branch();
    outputs = builder.values_of(results, "cond");
    for (const Variable& variable : builder.assigned())
      assigned[&state_of(variable)] = builder.id_of(builder.read(variable));
    builder.forget_assignments();
  }

  void add_output(const VariableSlot& slot) {
    const auto found = assigned.find(&state_of(slot.variable));
    outputs.push_back(found != assigned.end() ? found->second : slot.before);
  }

  Tensors results;
  ValueIds outputs;
  std::map<const VariableState*, ValueId> assigned;
};

}  // namespace

Tensors scan_tensors(std::string_view name, const Turn& turn, std::span<const Tensor> carries,
                     std::span<const Tensor> sequences, std::int64_t turns, bool reverse) {
  if (turns < 0) fail(ErrorKind::kInvalidArgument, name, ": cannot take ", turns, " turns");
  for (std::size_t i = 0; i < sequences.size(); ++i) {
    if (sequences[i].rank() == 0 || sequences[i].size(0) != turns) {
      fail(ErrorKind::kShape, name, ": tensor ", i, " of the sequences has shape ",
           sequences[i].shape(), ", expected a first axis of ", turns, " turns");
    }
  }
  const TracedLoop loop(name, turn, carries, sequences);
  return loop.apply(
      kScan, {loop.body(), loop.carries(), std::int64_t{std::ssize(sequences)}, turns, reverse});
}

Tensors while_tensors(const Turn& turn, std::span<const Tensor> carries,
                      std::optional<std::int64_t> max_turns) {
  if (max_turns && *max_turns < 0)
    fail(ErrorKind::kInvalidArgument, "while_loop: max_turns is ", *max_turns,
         ", expected 0 or more");
  const TracedLoop loop("while_loop", turn, carries, {}, /*unseen=*/1);
  return loop.apply(kWhile, {loop.body(), max_turns.value_or(Loop::kNoLimit)});
}

Tensors cond_tensors(const Tensor& predicate, const std::function<Tensors()>& if_true,
                     const std::function<Tensors()>& if_false) {
  BodyBuilder builder;
  TracedBranch yes(builder, if_true);
  TracedBranch no(builder, if_false);
  if (yes.results.size() != no.results.size()) {
    fail(ErrorKind::kShape, "cond: the true branch gives ", yes.results.size(),
         " tensors, and the false branch ", no.results.size());
  }
  for (std::size_t i = 0; i < yes.results.size(); ++i) {
    check_same_type("cond", to_text("tensor ", i, " of the result"), yes.results[i],
                    "in the true branch", no.results[i], "in the false branch");
  }

  std::vector<Variable> variables;
  for (const VariableSlot& slot : builder.recorded().variables) {
    const VariableState* state = &state_of(slot.variable);
    if (!yes.assigned.contains(state) && !no.assigned.contains(state)) continue;
    variables.push_back(slot.variable);
    yes.add_output(slot);
    no.add_output(slot);
  }
  BodyBuilder::Operands operands{{}, {predicate}};
  operands.append(builder.new_draws());
  operands.append(builder.captures());
  if (yes.outputs.empty()) return {};
  const Attributes bodies = {builder.body(operands.inner, yes.outputs),
                             builder.body(operands.inner, no.outputs)};
  return deliver(apply_all(kCond, operands.outer, bodies), yes.results.size(), variables.size(),
                 variables);
}

Tensor as_predicate(std::string_view role, const Tensor& x) {
  if (!x.is<bool>()) fail(ErrorKind::kDTypeMismatch, role, " is ", type_of(x), ", expected a bool");
  if (x.size() != 1) {
    fail(ErrorKind::kShape, role, " is ", type_of(x),
         ", expected one bool; reduce it with any() or all(), or choose elements with where()");
  }
  return reshape(x, {});
}

}  // namespace reel::internal
