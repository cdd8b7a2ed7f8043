#include <algorithm>
#include <array>
#include <iostream>
#include <map>

#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include "reel/core/base/files/file.h"
#include "reel/core/base/map_each.h"
#include "reel/core/ir/interpreter.h"
#include "reel/core/ir/primitives.h"
#include "reel/graph/dimensions.h"
#include "reel/graph/passes/passes.h"
#include "reel/graph/plan/profile_log.h"
#include "reel/graph/plan/runner.h"
#include "reel/graph/trace/named_trace.h"
#include "reel/tools/cli/common/devices.h"
#include "reel/tools/cli/common/printable.h"
#include "reel/tools/cli/graph/commands.h"
#include "reel/tools/cli/graph/files.h"
#include "reel/tools/cli/graph/picture.h"

namespace reel::cli {
namespace {

using namespace internal;
using Rows = std::vector<std::pair<std::string, std::string>>;

constexpr std::size_t kWidestName = 48;

void print(std::string_view heading, const Rows& rows) {
  std::size_t width = 0;
  for (const auto& [name, text] : rows) width = std::max(width, std::min(name.size(), kWidestName));
  std::cout << heading << (rows.empty() ? ": none" : "") << '\n';
  for (const auto& [name, text] : rows)
    std::cout << absl::StrFormat("  %-*s  %s\n", width, printable(name), text);
}

std::string bytes_text(double bytes) {
  constexpr std::array kUnits = {"bytes", "KiB", "MiB", "GiB"};
  std::size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < kUnits.size(); ++unit) bytes /= 1024;
  return absl::StrFormat("%.*f %s", unit == 0 ? 0 : 1, bytes, kUnits[unit]);
}

Rows port_rows(const Function& graph, const std::vector<Port>& ports) {
  return map_each(
      ports, [&](const Port& port) { return std::pair(port.name, type_text(graph, port.value)); });
}

void print_variables(const Function& graph) {
  Rows parameters;
  std::array<std::int64_t, 2> numbers{};  // Of those that are not trainable, and of those that are.
  std::size_t updated = 0;
  for (const VariableSlot& slot : graph.variables) {
    if (slot.variable.trainable())
      parameters.emplace_back(slot.name, type_text(graph, slot.before));
    numbers[slot.variable.trainable() ? 1 : 0] += slot.variable.size();
    updated += slot.after != kNoValue ? 1 : 0;
  }
  print(parameters.empty()
            ? "Parameters"
            : to_text("Parameters: ", numbers[1], " in ", parameters.size(), " tensors"),
        parameters);
  if (const std::size_t others = graph.variables.size() - parameters.size(); others > 0)
    std::cout << "Other state: " << numbers[0] << " in " << others << " tensors\n";
  if (updated > 0) std::cout << "Each call updates " << updated << " Variables\n";
}

void print_ops(const Function& graph, const std::string& heading) {
  std::map<std::string_view, std::int64_t> counts;
  for (const Node& node : graph.nodes) ++counts[node.op->name];
  std::vector<std::pair<std::string_view, std::int64_t>> order(counts.begin(), counts.end());
  std::ranges::stable_sort(order, std::greater(), [](const auto& entry) { return entry.second; });
  print(order.empty() ? heading : to_text(heading, ": ", graph.nodes.size()),
        map_each(order, [](const auto& entry) {
          return std::pair(std::string(entry.first), to_text(entry.second));
        }));
}

// `path` leads from the graph to `owner`, as in "scan.body > ".
void print_bodies(const Function& owner, const std::string& path) {
  for (const Node& node : owner.nodes) {
    for (std::size_t i = 0; i < node.attributes.size(); ++i) {
      if (node.op->attributes[i].kind != AttributeSpec::kBody) continue;
      std::string name = to_text(path, node.op->name, '.', node.op->attributes[i].name);
      // The turns are a scan's third integer.
      const std::string turns =
          node.op == &kScan
              ? to_text(", for ", size_of(node.sizes, 2, node.attributes.integer(3)).text(),
                        " turns")
              : "";
      print_ops(node.attributes.body(i), to_text("Ops in ", name, turns));
      print_bodies(node.attributes.body(i), name += " > ");
    }
  }
}

// Those of a body count once, however many turns it takes.
std::size_t count_kernels(const Plan& plan) {
  std::size_t count = 0;
  for (const Step& step : plan.steps) {
    if (step.bodies.empty()) ++count;
    for (const Plan& body : step.bodies) count += count_kernels(body);
  }
  return count;
}

Rows plan_rows(const Function& sized) {
  internal::Workspace workspace;
  const Runner runner(sized, workspace);
  double flops = 0;
  for (const Step& step : runner.plan().steps) flops += profile_of(step).flops;
  std::map<Buffer::Kind, double> bytes;
  for (const Buffer& buffer : runner.plan().buffers)
    bytes[buffer.kind] += static_cast<double>(buffer.bytes);
  using enum Buffer::Kind;
  return {{"kernels", to_text(count_kernels(runner.plan()))},
          {"FLOPs", absl::StrFormat("%.0f", flops)},
          {"planned memory", bytes_text(static_cast<double>(runner.arena_bytes()))},
          {"Variables and constants", bytes_text(bytes[kVariable] + bytes[kConstant])},
          {"inputs and outputs", bytes_text(bytes[kInput] + bytes[kOutput])}};
}

}  // namespace

void show_graph(const ShowFlags& flags) {
  const Device device = start_machine(flags.machine);
  const Graph graph = load_either(flags.file, {.device = device, .sizes = flags.sizes});
  const Function& whole = data_of(graph);
  if (flags.dot && !flags.fused) {
    std::cout << picture_of(whole, /*is_fused=*/false);
    return;
  }
  // A plan is made for one size of each dimension.
  Sizes sizes = smallest_sizes(whole);
  sizes.insert(flags.sizes.begin(), flags.sizes.end());
  const Graph sized =
      with_context([&] { return flags.file + " cannot be planned at these sizes (see --size)"; },
                   [&] { return retrace(graph, sizes); });
  if (flags.dot) {
    std::cout << picture_of(optimize(data_of(sized)), /*is_fused=*/true);
    return;
  }
  const Rows plan = plan_rows(data_of(sized));
  print("Inputs", port_rows(whole, whole.inputs));
  print("Outputs", port_rows(whole, whole.outputs));
  if (!whole.dimensions.empty())
    print("Dimensions", map_each(whole.dimensions, [](const Dimension& each) {
            return std::pair(each.name, range_text(each));
          }));
  print_variables(whole);
  print_ops(whole, "Ops");
  print_bodies(whole, "");
  print(to_text("One call on ", device, sizes.empty() ? "" : ", with ",
                absl::StrJoin(sizes, ", ", absl::PairFormatter("="))),
        plan);
}

}  // namespace reel::cli
