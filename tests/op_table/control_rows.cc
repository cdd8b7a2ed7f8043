#include "reel/core/dispatch/apply.h"
#include "reel/core/ir/primitives.h"
#include "reel/core/ops/nn/recurrence.h"
#include "tests/op_table/op_cases.h"

namespace reel::test {
namespace {

using internal::Cell;
using Input = OpCase::Input;

// The last carry and each y, end to end.
Tensor joined(const std::pair<Tensor, Tensor>& results) {
  return concat({flatten(results.first), flatten(results.second)});
}

Tensor running_maximum(Input first, Input xs) {
  return joined(
      scan([](Input most, Input x) { return std::pair(maximum(most, x), most); }, first, xs));
}

Tensor horner(Input first, Input xs, Input base) {
  const auto turn = [&](Input total, Input x) { return std::pair(total * base + x, total * x); };
  return joined(scan(turn, first, xs, {.reverse = true}));
}

Tensor scan_in_a_loop(Input first, Input xs, Input weight) {
  const auto turn = [&](Input h, Input x) { return std::pair(tanh(linear(h, weight) + x), h); };
  return repeat_n(2, [&](Input h) { return scan(turn, h, xs).first; }, first);
}

// The number of turns depends on the values.
Tensor grow_past_three(Input x, Input rate) {
  return while_loop([](Input grown) { return sum(grown) < 3; },
                    [&](Input grown) { return grown * (1.2 + rate / 8) + 0.1; }, x / 4,
                    {.max_turns = 9});
}

// The branch that is not taken gives NaN.
Tensor root_or_cube(Input x, Input y) {
  return cond(x > 0, [&] { return sqrt(x) * y; }, [&] { return x * x * x + log(-x); });
}

Tensor checkpointed(Input x, Input y) {
  const auto [first, second] =
      checkpoint([&](Input z) { return std::pair(sin(z * y), tanh(z) + y); })(x);
  return first * second;
}

Tensor sine_by_hand(Input x, Input y) {
  return custom_vjp([](Input a, Input b) { return sin(a) * b; },
                    [](Input a, Input b, Input /*result*/, Input incoming) {
                      return std::pair(incoming * cos(a) * b, incoming * sin(a));
                    })(x, y);
}

// Both biases are `bias`. The second sequence has one step, and the first has three.
Tensor recurrence(Cell cell, bool reverse, const std::vector<Tensor>& in) {
  std::vector<Tensor> operands = {in[0], in[1], in[2], in[3], in[3], in[4]};
  if (cell == Cell::kLstm) operands.push_back(in[4]);
  operands.push_back(tensor<int>({3, 1}).to(in[0].device()));
  std::vector<Tensor> parts;
  for (const Tensor& result : internal::apply_all(internal::kRecurrence, operands,
                                                  {static_cast<std::int64_t>(cell), reverse}))
    parts.push_back(flatten(result));
  return concat(parts);
}

}  // namespace

OpCases control_rows() {
  return {
      {"scan",
       {{2}, {4, 2}},
       OP(running_maximum(a, b)),
       "scan(lambda m, x: (np.maximum(m, x), m), a, b)",
       kIntegers},
      {"scan_reversed",
       {{2}, {3, 2}, {}},
       OP(horner(a, b, c)),
       "scan(lambda t, x: (t * c + x, t * x), a, b, -1)",
       kComplex | kNoHalves},
      {"scan_of_nothing", {{2}, {0, 2}, {}}, OP(horner(a, b, c)), "a"},
      {"scan_in_a_loop",
       {{2}, {2, 2}, {2, 2}},
       OP(scan_in_a_loop(a, b, c)),
       "scan(lambda h, x: (np.tanh(c @ h + x), h), a, np.tile(b, (2, 1)))[:2]",
       kNoHalves},
      {"while_loop",
       {{2}, {2}},
       OP(grow_past_three(a, b)),
       "loop(lambda g: g.sum() < 3, lambda g: g * (1.2 + b / 8) + 0.1, a / 4)",
       kPositive | kNoHalves},
      {"cond",
       {{}, {3}},
       OP(root_or_cube(a, b[0]) + root_or_cube(-a, b[1])),
       "np.sqrt(abs(a)) * b[int(a < 0)] - abs(a) ** 3 + np.log(abs(a))",
       kNoHalves},
      {"checkpoint",
       {{2, 3}, {3}},
       OP(checkpointed(a, b)),
       "np.sin(a * b) * (np.tanh(a) + b)",
       kNoHalves},
      {"recompute",
       {{3}, {3}},
       OP(grad([&](Input x) { return sum(checkpointed(x, b)); })(a)),
       "b * np.cos(a * b) * (np.tanh(a) + b) + np.sin(a * b) / np.cosh(a) ** 2",
       kNoHalves},
      {"custom_vjp", {{3}, {3}}, OP(sine_by_hand(a, b)), "np.sin(a) * b", kNoHalves},
      {"lstm",
       {{3, 2, 1}, {4, 1}, {4, 1}, {4}, {2, 1}},
       OP(recurrence(Cell::kLstm, false, {a, b, c, d, e})),
       "recurrence('LSTM', False, a, b, c, d, e)"},
      {"gru_reversed",
       {{3, 2, 1}, {3, 1}, {3, 1}, {3}, {2, 1}},
       OP(recurrence(Cell::kGru, true, {a, b, c, d, e})),
       "recurrence('GRU', True, a, b, c, d, e)"},
      {"rnn",
       {{3, 2, 1}, {2, 1}, {2, 2}, {2}, {2, 2}},
       OP(recurrence(Cell::kRnnTanh, false, {a, b, c, d, e})),
       "recurrence('RNN', False, a, b, c, d, e)"},
  };
}

}  // namespace reel::test
