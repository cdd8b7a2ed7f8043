#include "reel/graph/names.h"

namespace reel::internal {
namespace {

void name_ports(std::vector<Port>& ports, const std::vector<std::string>& given,
                std::string_view role, UniqueNames& names) {
  if (!given.empty() && given.size() != ports.size()) {
    fail(ErrorKind::kInvalidArgument, "a graph with ", ports.size(), " ", role, "s was given ",
         given.size(), " names for them");
  }
  for (std::size_t i = 0; i < ports.size(); ++i) {
    ports[i].name = given.empty() || given[i].empty() ? to_text(role, i) : given[i];
    if (names.claim(ports[i].name) != ports[i].name) {
      fail(ErrorKind::kInvalidArgument, "a graph cannot have two ", role, "s named \"",
           ports[i].name, '"');
    }
  }
}

}  // namespace

std::string UniqueNames::claim(const std::string& stem) {
  std::string name = stem;
  while (!last_suffix_.emplace(name, 1).second) name = to_text(stem, '#', ++last_suffix_[stem]);
  return name;
}

void assign_names(Function& graph, const std::vector<std::string>& inputs,
                  const std::vector<std::string>& outputs) {
  UniqueNames output_names;
  name_ports(graph.outputs, outputs, "output", output_names);
  UniqueNames value_names;
  name_ports(graph.inputs, inputs, "input", value_names);
  for (VariableSlot& slot : graph.variables) {
    slot.name = value_names.claim(slot.variable.name().empty() ? "variable" : slot.variable.name());
  }
}

}  // namespace reel::internal
