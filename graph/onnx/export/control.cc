// The translations of loops, branches and recurrent layers.

#include <limits>

#include "reel/core/ops/control/operands.h"
#include "reel/core/ops/nn/recurrence.h"
#include "reel/graph/onnx/export/emitter.h"
#include "reel/graph/onnx/export/translations.h"

namespace reel::internal::onnx {
namespace {

using TensorTypes = std::vector<TensorType>;

template <typename List>
List part(const List& list, std::size_t first, std::size_t last) {
  return {list.begin() + first, list.begin() + last};
}

template <typename List>
List followed_by(List list, const List& more, std::size_t first = 0) {
  list.insert(list.end(), more.begin() + first, more.end());
  return list;
}

TensorTypes types_at(const Function& body, const std::vector<Port>& ports) {
  TensorTypes types;
  for (const Port& port : ports) types.push_back(body.type(port.value));
  return types;
}

Results branch(Emitter& out) {
  const Names arguments = followed_by({}, out.inputs(), 1);
  const auto as_graph = [&](const Function& body) {
    return out.subgraph({}, types_at(body, body.outputs),
                        [&](const Names&) { return out.call(body, arguments); });
  };
  const AttributeMap branches = {{"then_branch", as_graph(out.attributes().body(0))},
                                 {"else_branch", as_graph(out.attributes().body(1))}};
  return out.add_all("If", {out.input(0)}, branches, out.attributes().body(0).outputs.size());
}

// A scan with no sequences. The body of a Loop takes the turn's number and a condition first, and
// gives a condition first.
Results counted_loop(Emitter& out, const Loop& loop) {
  const Names operands = out.inputs();
  const TensorType flag{DType::kBool, {}};
  const Subgraph body = out.subgraph(
      followed_by({{DType::kI64, {}}, flag},
                  part(types_at(loop.body, loop.body.inputs), 0, loop.carries)),
      followed_by({flag}, types_at(loop.body, loop.body.outputs)), [&](const Names& given) {
        return followed_by({given[1]}, out.call(loop.body, followed_by(followed_by({}, given, 2),
                                                                       operands, loop.carries)));
      });
  const Names start = {out.add("Squeeze", {out.integer(out.attribute_size(2))}),
                       out.number(true, DType::kBool)};
  Names results = out.add_all("Loop", followed_by(start, part(operands, 0, loop.carries)),
                              {{"body", body}}, loop.body.outputs.size());
  for (std::size_t i = loop.carries; loop.reverse && i < results.size(); ++i) {
    const std::string backwards = out.integers({-1});
    results[i] = out.add(
        "Slice", {results[i], backwards, out.integers({std::numeric_limits<std::int64_t>::min()}),
                  out.integers({0}), backwards});
  }
  return results;
}

Results scan(Emitter& out) {
  const Loop loop(kScan, out.attributes());
  if (loop.sequences == 0) return counted_loop(out, loop);
  const Names operands = out.inputs();
  const Subgraph body =
      out.subgraph(part(types_at(loop.body, loop.body.inputs), 0, loop.first_other()),
                   types_at(loop.body, loop.body.outputs), [&](const Names& given) {
                     return out.call(loop.body, followed_by(given, operands, loop.first_other()));
                   });
  AttributeMap attributes = {{"body", body},
                             {"num_scan_inputs", static_cast<std::int64_t>(loop.sequences)}};
  const std::size_t stacks = loop.body.outputs.size() - loop.carries;
  if (loop.reverse) attributes["scan_input_directions"] = repeated(loop.sequences, 1);
  if (loop.reverse && stacks > 0) attributes["scan_output_directions"] = repeated(stacks, 1);
  return out.add_all("Scan", part(operands, 0, loop.first_other()), attributes,
                     loop.body.outputs.size());
}

// The condition is the Loop's own, and also its first carry. A trip count would cut the loop short
// in silence, so a turn past `max_turns` fails instead.
Results loop_on_a_value(Emitter& out) {
  const Loop loop(kWhile, out.attributes());
  const Names operands = out.inputs();
  const TensorTypes carries = types_at(loop.body, loop.body.outputs);
  const Subgraph body = out.subgraph(
      followed_by({{DType::kI64, {}}, carries[0]}, carries), followed_by({carries[0]}, carries),
      [&](const Names& given) {
        const Names next =
            out.call(loop.body, followed_by(followed_by({}, given, 2), operands, loop.carries));
        if (loop.turns == Loop::kNoLimit) return followed_by({next[0]}, next);
        const std::string is_past = out.add(
            "GreaterOrEqual", {given[0], out.add("Squeeze", {out.integer(out.attribute_size(0))})});
        return followed_by(
            {out.add("Or", {next[0], out.cast(out.zero_unless(is_past), DType::kBool)})}, next);
      });
  return out.add_all("Loop", followed_by({"", operands[0]}, part(operands, 0, loop.carries)),
                     {{"body", body}}, loop.carries);
}

Results recurrence(Emitter& out) {
  using In = RecurrenceInput;
  const auto cell = static_cast<Cell>(out.attributes().integer(0));
  const std::int64_t hidden = out.input_type(In::kState).shape[1];
  const std::size_t states = state_count(cell);
  const Names operands = out.inputs();

  // Which of Reel's gates each of ONNX's is.
  const Shape gates =
      cell == Cell::kLstm ? Shape{0, 3, 1, 2} : (cell == Cell::kGru ? Shape{1, 0, 2} : Shape{0});
  Shape rows;
  for (const std::int64_t gate : gates) {
    for (std::int64_t row = 0; row < hidden; ++row) rows.push_back(gate * hidden + row);
  }
  const std::string order = out.integers(rows);
  const auto for_one_direction = [&](const std::string& x) {
    return out.add("Unsqueeze", {x, out.integers({0})});
  };
  const auto reordered = [&](std::size_t i) {
    return for_one_direction(out.add("Gather", {operands[i], order}));
  };
  const std::string lengths = operands.size() > In::kState + states ? operands.back() : "";
  Names inputs = {operands[In::kX], reordered(In::kInputWeight), reordered(In::kHiddenWeight),
                  out.add("Concat", {reordered(In::kInputBias), reordered(In::kHiddenBias)},
                          {{"axis", std::int64_t{1}}}),
                  lengths};
  for (std::size_t i = 0; i < states; ++i)
    inputs.push_back(for_one_direction(operands[In::kState + i]));

  AttributeMap attributes = {{"hidden_size", hidden},
                             {"direction", out.attributes().flag(1) ? "reverse" : "forward"}};
  if (cell == Cell::kGru) attributes["linear_before_reset"] = std::int64_t{1};
  if (cell == Cell::kRnnRelu) attributes["activations"] = Names{"Relu"};
  Names results = out.add_all(cell == Cell::kLstm ? "LSTM" : (cell == Cell::kGru ? "GRU" : "RNN"),
                              inputs, attributes, 1 + states);
  for (std::size_t i = 0; i < results.size(); ++i) {
    results[i] = out.add("Squeeze", {results[i], out.integers({i == 0 ? 1 : 0})});
    if (i == 0 || lengths.empty()) continue;
    // For a length of 0, ONNX Runtime gives zeros in place of the first state.
    const std::string is_empty = out.add(
        "Equal", {out.add("Unsqueeze", {lengths, out.integers({1})}), out.number(0, DType::kI32)});
    results[i] = out.add("Where", {is_empty, operands[In::kState + i - 1], results[i]});
  }
  return results;
}

}  // namespace

void add_control_translations(OpTable<Translation>& table) {
  table[kCond] = branch;
  table[kScan] = scan;
  table[kWhile] = loop_on_a_value;
  table[kRecurrence] = recurrence;
}

}  // namespace reel::internal::onnx
