#pragma once

#include "reel/core/ir/flow.h"
#include "reel/core/ir/primitives.h"

// How the operands of a loop or a branch reach its bodies.
namespace reel::internal {

// The attributes of a kScan or a kWhile.
//
// The operands are the carries, then the sequences, and then the others, which every turn sees
// whole. The body takes the same, but one position of each sequence's first axis. It gives the next
// carries and then any further values. The op's results are the last carries, and those values
// stacked along a new first axis.
//
// A kWhile has no sequences and stacks nothing. Its first carry is a bool: whether to go on.
struct Loop {
  // The `turns` of a kWhile that has no `max_turns`.
  static constexpr std::int64_t kNoLimit = -1;

  Loop(const Op& op, const Attributes& attributes);

  static bool is_one(const Op& op) { return &op == &kScan || &op == &kWhile; }

  std::size_t first_other() const { return carries + sequences; }
  bool is_sequence(std::size_t operand) const {
    return operand >= carries && operand < first_other();
  }
  Flow flow(bool of_derivatives = false) const { return {of_derivatives, carries}; }

  // The attributes of the same loop with another body.
  Attributes with(Body other, std::size_t its_carries, std::size_t its_sequences) const;

  const Function& body;
  bool is_while;
  std::size_t carries;
  std::size_t sequences = 0;
  std::int64_t turns;
  bool reverse = false;
};

// How many of an op's first operands its bodies do not take: the predicate of a kCond.
inline std::size_t own_operands(const Op& op) { return &op == &kCond ? 1 : 0; }

// What a search through each body of a loop, a branch or a checkpoint finds, from the operands or
// from the results that `from` picks. `inputs` has an entry for each operand.
Reach reach_forwards(const Op& op, const Attributes& attributes, const Mask& from,
                     bool of_derivatives = false);
Reach reach_backwards(const Op& op, const Attributes& attributes, const Mask& from,
                      bool of_derivatives = false);

// Throws unless the body's inputs have these types. `role` is what the error calls it.
void check_arguments(const Call& call, std::string_view role, const Function& body,
                     std::span<const TensorType* const> types);

Types output_types(const Function& body);

// What a kWhile throws when its condition still holds after `max_turns`.
[[noreturn]] void fail_max_turns(std::int64_t max_turns);

}  // namespace reel::internal
