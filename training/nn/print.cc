// A module as a tree of layers and parameter counts.

#include <algorithm>
#include <ostream>
#include <span>

#include <absl/strings/str_format.h>

#include "reel/training/any_value.h"
#include "reel/training/nn/module_state.h"

namespace reel::internal {
namespace {

struct Line {
  std::string label;
  std::int64_t parameters;
};

// Without template arguments, and without the namespaces and functions that enclose it.
std::string bare_name(const std::type_info& type) {
  std::string name;
  int depth = 0;
  for (const char c : type_name(type)) {
    if (c == '<') ++depth;
    if (depth == 0) name += c;
    if (c == '>') --depth;
  }
  return name.substr(name.rfind(':') + 1);
}

std::string with_commas(std::int64_t count) {
  std::string digits = std::to_string(count);
  for (std::int64_t at = std::ssize(digits) - 3; at > 0; at -= 3) digits.insert(at, 1, ',');
  return digits;
}

void add_lines(const nn::Module& module, const std::type_info& type, const std::string& start,
               std::size_t depth, std::vector<Line>& lines) {
  const ModuleState& state = ModuleState::of(module);
  lines.push_back({std::string(2 * depth, ' ') + start +
                       (state.description.empty() ? bare_name(type) : state.description),
                   module.parameter_count()});
  for (const ModuleState::Child& child : state.children)
    add_lines(child.module, *child.type, child.name + ": ", depth + 1, lines);
}

}  // namespace

void print_module(std::ostream& out, const nn::Module& module, const std::type_info& type) {
  std::vector<Line> lines;
  add_lines(module, type, "", 0, lines);
  int width = 0;
  for (const Line& line : lines) width = std::max(width, static_cast<int>(line.label.size()));
  const std::string total = with_commas(lines[0].parameters);
  out << absl::StrFormat("%-*s  %s parameters", width, lines[0].label, total);
  for (const auto& [label, parameters] : std::span(lines).subspan(1)) {
    out << '\n'
        << (parameters == 0 ? label
                            : absl::StrFormat("%-*s  %*s", width, label, total.size(),
                                              with_commas(parameters)));
  }
}

}  // namespace reel::internal
