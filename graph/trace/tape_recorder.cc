#include "reel/graph/trace/tape_recorder.h"

#include <absl/container/flat_hash_set.h>

#include "reel/core/tensor/variable_state.h"

namespace reel::internal {

void TapeRecorder::note_read(const Tensor& tensor, std::string_view reader) {
  reads_.push_back({value_of(tensor, reader), std::string(reader)});
}

void TapeRecorder::note_new_variable(const Tensor& value) {
  starting_values_.push_back(value_of(value, "Variable"));
}

std::vector<int> TapeRecorder::trace_back(const ValueIds& sources) const {
  std::vector<ValueIds> parents(recorded().values.size());
  for (const Node& node : recorded().nodes) {
    for (const ValueId result : node.results) parents[result] = node.inputs;
  }

  std::vector<int> origins(parents.size(), -1);
  for (int i = 0; i < std::ssize(sources); ++i) origins[sources[i]] = i;
  // A value has a higher number than its parents.
  for (std::size_t value = 0; value < parents.size(); ++value) {
    for (const ValueId parent : parents[value]) {
      if (origins[value] < 0) origins[value] = origins[parent];
    }
  }
  return origins;
}

void TapeRecorder::check_nothing_is_frozen(const Function& graph,
                                           std::span<const Tensor> inputs) const {
  ValueIds sources;
  std::vector<std::string> names;
  const auto add_source = [&](ValueId value, const auto&... name) {
    sources.push_back(value);
    names.push_back(to_text(name...));
  };
  const auto check = [&](int origin, std::string_view action, std::string_view advice) {
    if (origin < 0) return;
    fail(ErrorKind::kTrace, "to_graph: ", action, " a tensor that depends on ", names[origin],
         ", and the graph would keep the values of this one run; ", advice);
  };

  for (std::size_t i = 0; i < inputs.size(); ++i) add_source(id_of(inputs[i]), "input ", i);
  // A Variable may start from a random draw or from another Variable, as it would before the Tape.
  const std::vector<int> from_inputs = trace_back(sources);
  for (const ValueId value : starting_values_)
    check(from_inputs[value], "a Variable was made of", "make the Variable first, and assign it");

  absl::flat_hash_set<const VariableState*> held;
  for (const VariableSlot& slot : graph.variables) held.insert(&state_of(slot.variable));
  for (const VariableSlot& slot : recorded().variables) {
    if (held.contains(&state_of(slot.variable)))
      add_source(slot.before, "Variable \"", slot.variable.name(), '"');
  }
  for (const Draw& draw : recorded().draws) add_source(draw.value, "a random draw");
  const std::vector<int> origins = trace_back(sources);
  // No tape can tell a value that was only logged from one that decided a branch.
  for (const auto& [value, reader] : reads_)
    check(origins[value], reader + " read",
          "read it after to_graph, or branch with cond() or where()");
}

}  // namespace reel::internal
