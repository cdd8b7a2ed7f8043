#include "reel/core/ops/control/operands.h"

namespace reel::internal {
namespace {

Reach reach_through(const Op& op, const Attributes& attributes, const Mask& from,
                    bool of_derivatives,
                    Reach (*search)(const Function&, const Mask&, const Flow&)) {
  Reach all;
  for_each_body(attributes, [&](const Body& body) {
    const Reach found =
        search(*body, from,
               Loop::is_one(op) ? Loop(op, attributes).flow(of_derivatives) : Flow{of_derivatives});
    all.inputs.resize(own_operands(op) + found.inputs.size());
    all.outputs.resize(found.outputs.size());
    for (std::size_t i = 0; i < found.inputs.size(); ++i)
      all.inputs[own_operands(op) + i] |= found.inputs[i];
    for (std::size_t i = 0; i < found.outputs.size(); ++i) all.outputs[i] |= found.outputs[i];
  });
  return all;
}

}  // namespace

Loop::Loop(const Op& op, const Attributes& attributes)
    : body(attributes.body(0)),
      is_while(&op == &kWhile),
      carries(is_while ? body.outputs.size() : attributes.integer(1)),
      turns(attributes.integer(is_while ? 1 : 3)) {
  if (is_while) return;
  sequences = attributes.integer(2);
  reverse = attributes.flag(4);
}

Attributes Loop::with(Body other, std::size_t its_carries, std::size_t its_sequences) const {
  if (is_while) return {std::move(other), turns};
  return {std::move(other), static_cast<std::int64_t>(its_carries),
          static_cast<std::int64_t>(its_sequences), turns, reverse};
}

Reach reach_forwards(const Op& op, const Attributes& attributes, const Mask& from,
                     bool of_derivatives) {
  return reach_through(op, attributes, Mask(from.begin() + own_operands(op), from.end()),
                       of_derivatives, reach_forwards);
}

Reach reach_backwards(const Op& op, const Attributes& attributes, const Mask& from,
                      bool of_derivatives) {
  return reach_through(op, attributes, from, of_derivatives, reach_backwards);
}

void check_arguments(const Call& call, std::string_view role, const Function& body,
                     std::span<const TensorType* const> types) {
  if (body.inputs.size() != types.size()) {
    call.fail(ErrorKind::kInvalidArgument, role, " takes ", body.inputs.size(),
              " inputs, and is given ", types.size());
  }
  for (std::size_t i = 0; i < types.size(); ++i)
    check_type(*types[i], body.input_type(i), call.op.name, ": input ", i, " of ", role);
}

Types output_types(const Function& body) {
  Types types;
  for (const Port& output : body.outputs) types.push_back(body.type(output.value));
  return types;
}

void fail_max_turns(std::int64_t max_turns) {
  fail(ErrorKind::kInvalidArgument, "while_loop: the condition still holds after its max_turns of ",
       max_turns);
}

}  // namespace reel::internal
