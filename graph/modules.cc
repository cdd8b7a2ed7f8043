#include "reel/graph/modules.h"

#include <optional>

#include <absl/container/flat_hash_set.h>

namespace reel::internal {
namespace {

// Every node repeats its module's path, so a longer name is not taken for one.
constexpr std::size_t kLongestPath = 256;

// Nothing, where a value has no bearing on the question, as a constant has none.
using Path = std::optional<std::string_view>;

std::string_view parent_of(std::string_view name) {
  const std::size_t dot = name.rfind('.');
  return name.substr(0, dot == std::string_view::npos ? 0 : dot);
}

Path common(Path a, Path b) {
  if (!a || !b) return a ? a : b;
  while (!is_within(*b, *a)) a = parent_of(*a);
  return a;
}

// For each value, the module whose Variable it is, or is a view or a cast of.
std::vector<Path> find_owners(const Function& graph) {
  absl::flat_hash_set<std::string_view> names;
  for (const VariableSlot& slot : graph.variables) names.insert(slot.name);
  std::vector<Path> owners(graph.values.size());
  for (const VariableSlot& slot : graph.variables) {
    if (slot.name.size() > kLongestPath) continue;
    // An optimizer's state is named below its parameter.
    std::string_view module = parent_of(slot.name);
    if (names.contains(module)) module = parent_of(module);
    if (!module.empty()) owners[slot.before] = module;
  }
  for (const Node& node : graph.nodes) {
    if (node.inputs.size() == 1) owners[node.results[0]] = owners[node.inputs[0]];
  }
  return owners;
}

Path common_of(const ValueIds& values, const std::vector<Path>& paths) {
  Path all;
  for (const ValueId value : values) all = common(all, paths[value]);
  return all;
}

}  // namespace

bool is_within(std::string_view name, std::string_view module) {
  return module.empty() ||
         (name.starts_with(module) && (name == module || name[module.size()] == '.'));
}

std::vector<std::string_view> find_modules(const Function& graph) {
  const std::vector<Path> owners = find_owners(graph);
  std::vector<Path> sources(graph.values.size());
  for (const Port& input : graph.inputs) sources[input.value] = "";
  for (const Node& node : graph.nodes) {
    const Path owner = common_of(node.inputs, owners);
    for (const ValueId result : node.results) {
      // A mask does not draw the values that it selects out of their module.
      if (graph.type(result).dtype == DType::kBool) continue;
      sources[result] = owner ? owner : common_of(node.inputs, sources);
    }
  }

  // Only the first reader counts, since the later ones may be gradients.
  std::vector<Path> readers(graph.values.size());
  for (const Port& output : graph.outputs) readers[output.value] = "";
  for (const VariableSlot& slot : graph.variables) {
    if (slot.after != kNoValue) readers[slot.after] = owners[slot.before];
  }
  std::vector<std::string_view> modules(graph.nodes.size());
  for (std::size_t i = modules.size(); i-- > 0;) {
    const Node& node = graph.nodes[i];
    Path module = common_of(node.inputs, owners);
    if (!module) module = common(sources[node.results[0]], common_of(node.results, readers));
    modules[i] = module.value_or("");
    for (const ValueId input : node.inputs) readers[input] = modules[i];
  }
  return modules;
}

}  // namespace reel::internal
