#include "reel/tools/cli/graph/picture.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include "reel/core/base/files/json.h"
#include "reel/core/ir/primitives.h"
#include "reel/core/ops/conversion.h"
#include "reel/graph/dimensions.h"
#include "reel/graph/modules.h"
#include "reel/graph/passes/fusion.h"
#include "reel/tools/cli/common/printable.h"

namespace reel::cli {
namespace {

using namespace internal;
using absl::StrAppend;
using absl::StrCat;
using Lines = std::vector<std::string>;

constexpr std::size_t kLongestLine = 80;
constexpr std::size_t kOpsToALine = 4;
constexpr std::size_t kMostNotes = 4;
constexpr int kMostArrows = 12;

constexpr const char* kHeader = R"(digraph reel {
graph [fontname=Helvetica fontsize=12 labeljust=l nodesep=0.2 ranksep=0.25 newrank=true ordering=in]
node [fontname=Helvetica fontsize=10 shape=box style="filled,rounded" color="#8a929c" margin="0.08,0.04" height=0.2]
edge [color="#6b7480" arrowsize=0.6]
)";

// In a string, DOT gives a meaning to quotes, backslashes and entities.
std::string quoted(const Lines& lines) {
  const auto escape = [](std::string* out, const std::string& line) {
    const std::string shown =
        printable(line.size() > kLongestLine ? to_text(line.substr(0, kLongestLine), "...") : line);
    const std::string literal = json_text(absl::StrReplaceAll(shown, {{"&", "&amp;"}}));
    out->append(literal, 1, literal.size() - 2);
  };
  return StrCat("\"", absl::StrJoin(lines, "\\n", escape), "\"");
}

const char* colour_of(const Op& op) {
  if (op.terms != nullptr) return "#bcd9f5";
  if (op.kind == OpKind::kView) return "#ffffff";
  return is_loop(op.kind) ? "#fdf0c4" : "#e3d5f2";
}

class Picture {
 public:
  // `prefix` begins the id of each box and frame.
  Picture(const Function& graph, bool is_fused, std::string prefix = "")
      : graph_(graph),
        prefix_(std::move(prefix)),
        is_fused_(is_fused),
        modules_(find_modules(graph)),
        origins_(graph.values.size()) {
    for (const Port& input : graph.inputs) {
      origins_[input.value].box = StrCat(prefix_, "input", input.value);
      add_port(origins_[input.value].box, input, "input", &input - graph.inputs.data());
    }
    for (const VariableSlot& slot : graph.variables) {
      origins_[slot.before] = {.note = slot.name, .is_variable = true};
      if (slot.after != kNoValue) updated_[slot.after] = slot.name;
    }
    for (const auto& [value, tensor] : graph.constants) {
      const bool is_number = tensor.size() == 1 && !is_complex(tensor.dtype());
      origins_[value].note = is_number ? to_text(read_number(tensor)) : "constant";
    }
    for (const Draw& draw : graph.draws) origins_[draw.value].note = "random draw";

    std::vector<int> roots(graph.nodes.size());
    std::iota(roots.begin(), roots.end(), 0);
    for (const FusedNodes& step : is_fused ? fuse_loops(graph) : std::vector<FusedNodes>()) {
      for (const int node : step) roots[node] = step.back();
    }
    for (std::size_t i = 0; i < roots.size(); ++i) add_node(graph.nodes[i], roots[i]);

    for (std::size_t i = 0; i < graph.outputs.size(); ++i) {
      add_port(StrCat(prefix_, "output", i), graph.outputs[i], "output",
               static_cast<std::ptrdiff_t>(i));
      if (const std::string& from = origins_[graph.outputs[i].value].box; !from.empty())
        arrows_.emplace_back(from, StrCat(prefix_, "output", i));
    }
  }

  std::string text() const {
    Frame top;
    for (const auto& [root, box] : boxes_) {
      Frame* frame = &top;
      for (const std::string_view name : absl::StrSplit(modules_[root], '.', absl::SkipEmpty()))
        frame = &frame->enter(name);
      frame->is_in_child = false;
      StrAppend(&frame->boxes, prefix_, "op", root, " [label=", quoted(label_of(root, box)),
                " fillcolor=\"", colour_of(*graph_.nodes[root].op), "\"]\n");
    }
    std::string dot = StrCat(ports_, top.boxes);
    int frames = 0;
    for (const Frame& frame : top.children) draw(frame, frame.name, 0, frames, dot);
    for (const auto& [from, to] : arrows_) StrAppend(&dot, from, " -> ", to, "\n");
    for (const auto& [root, box] : boxes_) dot += bodies_of(root);
    return dot;
  }

 private:
  // A value is the result of a box, or else is noted in each box that reads it. Arrows from every
  // weight and number would hide the flow.
  struct Origin {
    std::string box;
    std::string note;
    bool is_variable = false;
    bool is_shared = false;
  };

  struct Box {
    Lines ops;
    Lines notes;
    std::set<std::string> sources;
  };

  // One visit to a module. A training step comes back for the gradients and for the update, and a
  // single frame would stretch from the top of the picture to the bottom.
  struct Frame {
    Frame& enter(std::string_view child) {
      if (!std::exchange(is_in_child, true) || children.back().name != child)
        children.emplace_back(std::string(child));
      return children.back();
    }

    std::string name;
    std::string boxes;
    std::vector<Frame> children;
    bool is_in_child = false;
  };

  void add_port(const std::string& id, const Port& port, std::string_view role,
                std::ptrdiff_t index) {
    StrAppend(&ports_, id, " [label=",
              quoted({port.name.empty() ? StrCat(role, " ", index) : port.name,
                      type_text(graph_, port.value)}),
              " shape=ellipse fillcolor=\"#c8ebc9\"]\n");
  }

  // `name` as the module of box `root` knows it.
  std::string local_name(const std::string& name, int root) const {
    const std::string_view module = modules_[root];
    return !module.empty() && name != module && is_within(name, module)
               ? name.substr(module.size() + 1)
               : name;
  }

  // Such as the learning rate, which gets a name in place of its arrows.
  bool is_everywhere(ValueId value) const {
    return graph_.type(value).count() == 1 && uses_[value] > kMostArrows;
  }
  static std::string name_of(int root) { return StrCat("number ", root); }

  void add_node(const Node& node, int root) {
    if (node.op == &kScalar) {
      origins_[node.results[0]].note =
          node.sizes.empty() ? to_text(node.attributes.number(0)) : node.sizes[0].size.text();
      return;
    }
    // In a plan, a view is only a way to read its input.
    if (node.op->kind == OpKind::kView && node.op != &kCustomVjp &&
        (is_fused_ || origins_[node.inputs[0]].box.empty())) {
      origins_[node.results[0]] = origins_[node.inputs[0]];
      return;
    }
    const std::string id = StrCat(prefix_, "op", root);
    Box& box = boxes_[root];
    box.ops.emplace_back(node.op->name);
    for (const ValueId input : node.inputs) {
      const auto& [from, note, is_variable, is_shared] = origins_[input];
      if (!from.empty() && from != id && box.sources.insert(from).second)
        arrows_.emplace_back(from, id);
      const std::string text =
          is_variable ? StrCat(local_name(note, root), " ", to_text(graph_.shape(input))) : note;
      if (from.empty() && (is_variable || is_shared || !is_fused_)) box.notes.push_back(text);
    }
    for (const ValueId result : node.results) origins_[result].box = id;
    if (const ValueId result = node.results[0]; is_everywhere(result))
      origins_[result] = {.note = name_of(root), .is_shared = true};
  }

  Lines label_of(int root, const Box& box) const {
    Lines lines;
    for (std::size_t i = 0; i < box.ops.size(); ++i) {
      if (i % kOpsToALine == 0) lines.emplace_back();
      StrAppend(&lines.back(), box.ops[i], i + 1 < box.ops.size() ? ", " : "");
    }
    const std::size_t shown = box.notes.size() > kMostNotes ? kMostNotes - 1 : box.notes.size();
    lines.insert(lines.end(), box.notes.begin(),
                 box.notes.begin() + static_cast<std::ptrdiff_t>(shown));
    if (shown < box.notes.size())
      lines.push_back(StrCat("and ", box.notes.size() - shown, " more"));
    const ValueId result = graph_.nodes[root].results[0];
    const auto update = updated_.find(result);
    const std::string value = is_everywhere(result) ? name_of(root) : type_text(graph_, result);
    lines.push_back("→ " + (update == updated_.end() ? value : local_name(update->second, root)));
    return lines;
  }

  // A frame for each body of a node, from whose first output a dashed arrow leads to the node's
  // box.
  std::string bodies_of(int root) const {
    const Node& node = graph_.nodes[root];
    std::string dot;
    for (std::size_t i = 0; i < node.attributes.size(); ++i) {
      if (node.op->attributes[i].kind != AttributeSpec::kBody ||
          node.attributes.body(i).outputs.empty())
        continue;
      const std::string inner = StrCat(prefix_, "op", root, "_", i, "_");
      StrAppend(&dot, "subgraph cluster_", inner,
                " {\nlabel=", quoted({StrCat(node.op->name, ": ", node.op->attributes[i].name)}),
                " style=\"rounded,dashed\" color=\"#6b7480\"\n",
                Picture(node.attributes.body(i), is_fused_, inner).text(), "}\n");
      StrAppend(&dot, inner, "output0 -> ", prefix_, "op", root, " [style=dashed]\n");
    }
    return dot;
  }

  // A module that holds nothing but another shares its frame.
  void draw(const Frame& frame, const std::string& path, int depth, int& frames,
            std::string& dot) const {
    const auto draw_children = [&](int inner) {
      for (const Frame& child : frame.children)
        draw(child, StrCat(path, ".", child.name), inner, frames, dot);
    };
    if (frame.boxes.empty() && frame.children.size() == 1) return draw_children(depth);
    StrAppend(&dot, "subgraph cluster", prefix_, frames++,
              " {\nlabel=", quoted({depth > 0 && frame.children.empty() ? frame.name : path}),
              " style=\"filled,rounded\" color=\"#b9c0c9\" fillcolor=\"",
              depth % 2 == 0 ? "#f1f3f6" : "#fbfcfd", "\"\n", frame.boxes);
    draw_children(depth + 1);
    dot += "}\n";
  }

  const Function& graph_;
  std::string prefix_;
  bool is_fused_;
  std::vector<std::string_view> modules_;
  std::vector<int> uses_ = count_uses(graph_);
  std::vector<Origin> origins_;  // One to a value.
  std::map<ValueId, std::string> updated_;
  std::map<int, Box> boxes_;  // By their last node.
  std::vector<std::pair<std::string, std::string>> arrows_;
  std::string ports_;
};

}  // namespace

std::string picture_of(const Function& graph, bool is_fused) {
  return StrCat(kHeader, Picture(graph, is_fused).text(), "}\n");
}

}  // namespace reel::cli
