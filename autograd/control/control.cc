#include "reel/autograd/control/control.h"

#include <algorithm>

#include "reel/core/ops/control/control.h"

namespace reel::internal {
namespace {

// `like` with other tensors.
Leaves with_tensors(Leaves like, std::span<const Tensor> tensors) {
  like.tensors = {tensors.begin(), tensors.end()};
  return like;
}

// Throws unless the two differ only in their tensors. `difference` begins the error.
void check_arranged_alike(const Leaves& a, const Leaves& b, std::string_view name,
                          std::string_view difference) {
  if (a.tensors.size() != b.tensors.size()) {
    fail(ErrorKind::kShape, name, ": ", difference, " the number of tensors: ", a.tensors.size(),
         " and ", b.tensors.size());
  }
  if (!a.has_arrangement_of(b) || !a.has_reals_of(b)) {
    fail(ErrorKind::kTrace, name, ": ", difference, " a C++ number, the length of a list or a ",
         "Variable; only tensors can differ, so make a number one with scalar()");
  }
}

constexpr std::string_view kCarriesDiffer = "the carries before and after a turn differ in";

}  // namespace

CarryAndY scan_leaves(const FlatTurn& turn, const Leaves& carry, const Leaves& xs,
                      std::optional<std::int64_t> count, bool reverse) {
  const std::string_view name = count ? "repeat_n" : "scan";
  if (!count && (xs.tensors.empty() || xs.tensors[0].rank() == 0))
    fail(ErrorKind::kShape,
         "scan: xs has no axis to loop over; for a number of turns, use repeat_n");
  Leaves y;
  const auto flat = [&](std::span<const Tensor> state, std::span<const Tensor> slices) {
    const CarryAndY next = turn(with_tensors(carry, state), with_tensors(xs, slices));
    check_arranged_alike(carry, next.carry, name, kCarriesDiffer);
    y = next.y;
    Tensors results(next.carry.tensors.begin(), next.carry.tensors.end());
    results.append(y.tensors.begin(), y.tensors.end());
    return results;
  };
  const Tensors results = scan_tensors(name, flat, carry.tensors, xs.tensors,
                                       count ? *count : xs.tensors[0].size(0), reverse);
  const std::size_t carries = carry.tensors.size();
  return {with_tensors(carry, std::span(results).first(carries)),
          with_tensors(y, std::span(results).subspan(carries))};
}

Leaves while_leaves(const FlatFunction& condition, const FlatFunction& body, const Leaves& carry,
                    const WhileOptions& options) {
  const auto with_condition = [&](const Leaves& state) {
    const Leaves holds = condition(state);
    if (holds.tensors.size() != 1)
      fail(ErrorKind::kInvalidArgument,
           "while_loop: the condition must return one tensor, and no C++ bool");
    Tensors carries = {as_predicate("while_loop: the condition", holds.tensors[0])};
    carries.append(state.tensors.begin(), state.tensors.end());
    return carries;
  };
  const auto turn = [&](std::span<const Tensor> carries, std::span<const Tensor> /*slices*/) {
    const Leaves next = body(with_tensors(carry, carries.subspan(1)));
    check_arranged_alike(carry, next, "while_loop", kCarriesDiffer);
    return with_condition(next);
  };
  const Tensors last = while_tensors(turn, with_condition(carry), options.max_turns);
  return with_tensors(carry, std::span(last).subspan(1));
}

Leaves cond_leaves(const Tensor& predicate, const std::function<Leaves()>& if_true,
                   const std::function<Leaves()>& if_false) {
  Leaves first;
  const auto true_branch = [&] {
    first = if_true();
    return Tensors(first.tensors.begin(), first.tensors.end());
  };
  const auto false_branch = [&] {
    const Leaves second = if_false();
    check_arranged_alike(first, second, "cond", "the results of the two branches differ in");
    return Tensors(second.tensors.begin(), second.tensors.end());
  };
  const Tensors results =
      cond_tensors(as_predicate("cond: the predicate", predicate), true_branch, false_branch);
  return with_tensors(first, results);
}

}  // namespace reel::internal
