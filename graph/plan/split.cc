#include "reel/graph/plan/split.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "reel/core/dispatch/transfer.h"

namespace reel::internal {
namespace {

// Work goes in rounds. In each, every device runs one plan, and then the moves are made that those
// plans have fed. A last round writes the Variables.
class Splitter {
 public:
  explicit Splitter(const Function& graph)
      : graph_(graph), makers_(graph.values.size()), rounds_(graph.values.size()) {
    for (const Port& input : graph.inputs) given_.insert(input.value);
    for (const Draw& draw : graph.draws) given_.insert(draw.value);
    for (const VariableSlot& slot : graph.variables) slots_[slot.before] = &slot;
    for (const Constant& constant : graph.constants) constants_[constant.value] = &constant.tensor;
    for (const Node& node : graph.nodes) {
      int round = 0;
      for (const ValueId input : node.inputs) round = std::max(round, rounds_[input]);
      if (node.op == &kTo) {
        given_.insert(node.results[0]);
        ++round;
      }
      for (const ValueId result : node.results) {
        makers_[result] = &node;
        rounds_[result] = round;
      }
      last_round_ = std::max(last_round_, round + 1);
    }
    postpone_cheap_nodes();
  }

  std::vector<Piece> run() && {
    for (const Port& output : graph_.outputs) deliver(output.value);
    for (const VariableSlot& slot : graph_.variables) {
      if (slot.after == kNoValue) continue;
      for (const ValueId value : {slot.before, slot.after})
        need(part_of(value, last_round_), value);
    }
    std::multimap<int, Piece> moves;
    for (const Node& node : graph_.nodes) {
      if (node.op != &kTo) continue;
      deliver(node.inputs[0]);
      moves.emplace(rounds_[node.results[0]],
                    Piece{destination_of(node.attributes), node.inputs, node.results});
    }

    std::vector<Piece> pieces;
    for (int round = 0; round <= last_round_; ++round) {
      for (auto [move, end] = moves.equal_range(round); move != end; ++move)
        pieces.push_back(std::move(move->second));
      // A call to the CPU returns only when it is done, so the other devices are started first.
      for (const Part& part : parts_[round] | std::views::values | std::views::reverse)
        pieces.push_back(piece_of(part));
    }
    return pieces;
  }

 private:
  struct Part {
    int round;
    Device device;
    ValueIds inputs;
    ValueIds outputs;
    std::set<ValueId> known;
    std::set<const Node*> nodes;  // In the graph's order.
  };

  static bool is_view(const Node& node) { return node.op->kind == OpKind::kView; }

  // An elementwise op or an update waits for the first round that needs it. There it can fuse with
  // its reader, or write straight into its Variable. Any other op runs as early as it can.
  void postpone_cheap_nodes() {
    std::vector<int> needed(graph_.values.size(), last_round_);
    for (const Node& node : std::views::reverse(graph_.nodes)) {
      int round = rounds_[node.results[0]];
      if (is_view(node) || node.op->kind == OpKind::kElementwise || node.op->updates_in_place) {
        round = last_round_;
        for (const ValueId result : node.results) round = std::min(round, needed[result]);
        for (const ValueId result : node.results) rounds_[result] = round;
      }
      if (node.op == &kTo) --round;
      for (const ValueId input : node.inputs) needed[input] = std::min(needed[input], round);
    }
  }

  Part& part_of(ValueId value, int round) {
    const Device device = graph_.values[value].device;
    return parts_[round]
        .try_emplace(device.is_cpu() ? -1 : device.index(), Part{round, device})
        .first->second;
  }

  // Makes `value` an output of the part that computes it.
  void deliver(ValueId value) {
    std::vector<ValueId> waiting = {value};
    while (!waiting.empty()) {
      const ValueId next = waiting.back();
      waiting.pop_back();
      if (!given_.insert(next).second) continue;
      Part& part = part_of(next, rounds_[next]);
      part.outputs.push_back(next);
      const ValueIds from_others = follow(part, next);
      waiting.insert(waiting.end(), from_others.begin(), from_others.end());
    }
  }

  void need(Part& part, ValueId value) {
    for (const ValueId input : follow(part, value)) deliver(input);
  }

  // Walks back from `value` through the part's own nodes, and returns the inputs that this adds.
  // Each part makes its own views, so that no transpose or broadcast is ever stored.
  ValueIds follow(Part& part, ValueId value) const {
    ValueIds added;
    std::vector<ValueId> waiting = {value};
    while (!waiting.empty()) {
      const ValueId next = waiting.back();
      waiting.pop_back();
      if (!part.known.insert(next).second) continue;
      const Node* maker = makers_[next];
      if (maker != nullptr && maker->op != &kTo &&
          (is_view(*maker) || rounds_[next] == part.round)) {
        part.nodes.insert(maker);
        waiting.insert(waiting.end(), maker->inputs.begin(), maker->inputs.end());
      } else if (!slots_.contains(next) && !constants_.contains(next)) {
        added.push_back(next);
      }
    }
    part.inputs.append(added.begin(), added.end());
    return added;
  }

  Piece piece_of(const Part& part) const {
    Function own;
    absl::flat_hash_map<ValueId, ValueId> numbers;
    const auto renumbered = [&](ValueId value) {
      const auto [known, is_new] = numbers.try_emplace(value);
      if (is_new) known->second = own.add_value(graph_.type(value), part.device);
      return known->second;
    };
    for (const ValueId input : part.inputs) own.inputs.push_back({"", renumbered(input)});
    for (const ValueId value : part.known) {
      if (constants_.contains(value))
        own.constants.push_back({renumbered(value), *constants_.at(value)});
      if (!slots_.contains(value)) continue;
      VariableSlot& slot = own.variables.emplace_back(*slots_.at(value));
      slot.before = renumbered(value);
      slot.after =
          slot.after != kNoValue && part.round == last_round_ ? renumbered(slot.after) : kNoValue;
    }
    for (const Node* node : part.nodes) {
      Node& copy = own.nodes.emplace_back(*node);
      for (ValueIds* values : {&copy.inputs, &copy.results})
        std::ranges::transform(*values, values->begin(), renumbered);
    }
    for (const ValueId output : part.outputs) own.outputs.push_back({"", renumbered(output)});
    return {part.device, part.inputs, part.outputs, std::move(own)};
  }

  const Function& graph_;
  std::vector<const Node*> makers_;  // One to a value, as are the rounds.
  std::vector<int> rounds_;
  int last_round_ = 1;
  absl::flat_hash_map<ValueId, const VariableSlot*> slots_;  // By what each holds at the start.
  absl::flat_hash_map<ValueId, const Tensor*> constants_;
  absl::flat_hash_set<ValueId> given_;        // The values that pass between pieces.
  std::map<int, std::map<int, Part>> parts_;  // By round, and then by device with the CPU first.
};

}  // namespace

bool spans_devices(const Function& graph) {
  any_node(graph, [&](const Function& owner, const Node& node) {
    if (node.op != &kTo || &owner == &graph) return false;
    fail(ErrorKind::kDevice, "compile: a loop or a branch runs on one device, but this one moves ",
         "a tensor to ", destination_of(node.attributes), "; move it before or after");
  });
  return std::ranges::any_of(
      graph.values, [&](const Value& value) { return value.device != graph.values[0].device; });
}

std::vector<Piece> split_by_device(const Function& graph) { return Splitter(graph).run(); }

}  // namespace reel::internal
