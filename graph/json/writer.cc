#include <algorithm>

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "reel/core/base/files/file.h"
#include "reel/core/base/files/json.h"
#include "reel/core/base/map_each.h"
#include "reel/core/dispatch/context.h"
#include "reel/core/dispatch/transfer.h"
#include "reel/core/ir/primitives.h"
#include "reel/graph/dimensions.h"
#include "reel/graph/graph.h"
#include "reel/graph/json/elements.h"
#include "reel/graph/json/format.h"
#include "reel/graph/json/weights_file.h"
#include "reel/graph/limits.h"
#include "reel/graph/modules.h"
#include "reel/graph/names.h"
#include "reel/graph/saving.h"

namespace reel {
namespace internal {
namespace {

using absl::StrCat;
using Texts = std::vector<std::string>;

constexpr std::int64_t kMostInlineElements = 64;

std::string list(const Texts& items) { return StrCat("[", absl::StrJoin(items, ", "), "]"); }

std::string field(std::string_view key, std::string_view value) {
  return StrCat(json_string(key), ": ", value);
}

std::string object(const Texts& fields) { return StrCat("{", absl::StrJoin(fields, ", "), "}"); }

// A member of an object, with one item to a line.
std::string section(std::string_view key, const Texts& items, std::string_view brackets = "[]",
                    const std::string& indent = "\n  ") {
  if (items.empty()) return field(key, brackets);
  return field(key, StrCat(brackets.substr(0, 1), indent, "  ",
                           absl::StrJoin(items, "," + indent + "  "), indent, brackets.substr(1)));
}

std::string extent_text(const Extent& extent) {
  return extent.name.empty() ? StrCat(extent.size) : json_string(extent.name);
}

class Writer {
 public:
  Writer(const Function& graph, bool all_inline)
      : smallest_(smallest_sizes(graph)),
        all_inline_(all_inline),
        scope_{&graph, Texts(graph.values.size())} {
    // A braced list is evaluated in order, so each value is declared before it is used.
    body_ = {
        field("dimensions", dimensions()),
        section("inputs",
                map_each(graph.inputs,
                         [&](const Port& p) { return object(declare(p.value, p.name)); })),
        section("variables",
                map_each(graph.variables, [&](const VariableSlot& s) { return variable(s); })),
        section("constants", constants()),
        section("draws", map_each(graph.draws, [&](const Draw& d) { return draw(d); })),
        section("generators", map_each(generators_, generator)),
        section("nodes", nodes()),
        section("functions", functions_),
        section("outputs", map_each(graph.outputs,
                                    [&](const Port& p) { return link("name", p.name, p.value); })),
        section("updates", updates()),
        section("data", data_, "{}"),
    };
  }

  // Those that the document leaves to a weights file.
  const TensorMap& large_tensors() const { return large_; }

  std::string document(const std::optional<WeightsFile>& weights) const {
    Texts members = {field("format", json_string(kGraphFormat)),
                     field("version", StrCat(kGraphVersion))};
    if (weights) {
      members.push_back(field("weights", object({field("file", json_string(weights->name)),
                                                 field("crc32", json_string(weights->checksum))})));
    }
    members.insert(members.end(), body_.begin(), body_.end());
    return StrCat("{\n  ", absl::StrJoin(members, ",\n  "), "\n}\n");
  }

 private:
  // The graph or the body that is being written, with a name for each of its values.
  struct Scope {
    const Function* function;
    Texts names;
    std::size_t depth = 0;
  };

  const Function& function() const { return *scope_.function; }

  std::string dimensions() const {
    check_dimension_count(function().dimensions.size(), kMostSavedDimensions);
    Texts fields = map_each(function().dimensions, [](const Dimension& d) {
      Texts range = {field("example", StrCat(d.example)), field("least", StrCat(d.least))};
      if (d.most != Dimension::kUnbounded) range.push_back(field("most", StrCat(d.most)));
      range.push_back(field("step", StrCat(d.step)));
      return field(d.name, object(range));
    });
    std::ranges::sort(fields);
    return object(fields);
  }

  std::string name_text(ValueId value) const { return json_string(scope_.names[value]); }

  Texts declare(ValueId value, const std::string& stem) {
    scope_.names[value] = unique_.claim(stem);
    with_context([&] { return "save_graph: " + excerpt(scope_.names[value]); },
                 [&] { check_size(function().values[value], smallest_); });
    return {field("name", name_text(value)),
            field("dtype", json_string(dtype_name(function().type(value).dtype))),
            field("shape", list(map_each(extents_of(function(), value), extent_text)))};
  }

  Texts declare_with_data(ValueId value, const std::string& stem, const Tensor& tensor) {
    Texts fields = declare(value, stem);
    if (all_inline_ || tensor.size() <= kMostInlineElements ||
        !fits_tensor_file(scope_.names[value], tensor.dtype())) {
      data_.push_back(field(scope_.names[value], elements_text(tensor)));
    } else {
      large_[scope_.names[value]] = tensor.to(Device::cpu());
    }
    return fields;
  }

  std::string variable(const VariableSlot& slot) {
    Texts fields = declare_with_data(slot.before, slot.name, present_value(function(), slot));
    fields.push_back(field("trainable", json_text(slot.variable.trainable())));
    return object(fields);
  }

  Texts constants() {
    return map_each(function().constants, [&](const Constant& constant) {
      return object(declare_with_data(constant.value, "constant", constant.tensor));
    });
  }

  // Adds the body to the functions, and returns its name.
  std::string add_function(const Function& body, const std::string& stem) {
    if (scope_.depth == kDeepestNesting) {
      fail(ErrorKind::kInvalidArgument, "save_graph: loops and branches are nested more than ",
           kDeepestNesting, " deep");
    }
    std::string name = json_string(function_names_.claim(stem));
    Scope outer = std::exchange(scope_, {&body, Texts(body.values.size()), scope_.depth + 1});
    const std::string indent = "\n      ";
    const Texts members = {
        field("name", name),
        section("inputs",
                map_each(body.inputs,
                         [&](const Port& p) { return object(declare(p.value, "argument")); }),
                "[]", indent),
        section("constants", constants(), "[]", indent), section("nodes", nodes(), "[]", indent),
        field("outputs",
              list(map_each(body.outputs, [&](const Port& p) { return name_text(p.value); })))};
    functions_.push_back(StrCat("{", indent, absl::StrJoin(members, "," + indent), "\n    }"));
    scope_ = std::move(outer);
    return name;
  }

  std::string draw(const Draw& draw) {
    const Generator& source = draw.generator ? *draw.generator : default_generator();
    const auto index =
        std::ranges::find_if(generators_, [&](const Generator& g) { return g.aliases(source); }) -
        generators_.begin();
    if (index == std::ssize(generators_)) generators_.push_back(source);
    Texts fields = declare(draw.value, "draw");
    fields.push_back(field("generator", StrCat(index)));
    return object(fields);
  }

  static std::string generator(const Generator& generator) {
    return object(
        {field("seed", StrCat(generator.seed())), field("position", StrCat(generator.position()))});
  }

  std::string attributes(const Node& node, const std::string& stem) {
    Texts fields;
    int index = 0;
    const auto integer = [&](std::int64_t value) {
      return extent_text(to_extent(node.sizes, index++, value));
    };
    const auto text = [&]<typename T>(const T& value) {
      if constexpr (std::is_same_v<T, std::int64_t>) {
        return integer(value);
      } else if constexpr (std::is_same_v<T, Shape>) {
        return list(map_each(value, integer));
      } else if constexpr (std::is_same_v<T, Body>) {
        return add_function(*value, StrCat(stem, ".", node.op->attributes[fields.size()].name));
      } else if constexpr (std::is_same_v<T, DType>) {
        return json_string(dtype_name(value));
      } else if constexpr (std::is_same_v<T, bool>) {
        return json_text(value);
      } else {
        return real_text(value);
      }
    };
    for (const Attribute& attribute : node.attributes) {
      fields.push_back(field(node.op->attributes[fields.size()].name, std::visit(text, attribute)));
    }
    return object(fields);
  }

  Texts nodes() {
    Texts lines;
    for (const std::string_view module : find_modules(function()))
      lines.push_back(node(function().nodes[lines.size()], module));
    return lines;
  }

  std::string node(const Node& node, std::string_view module) {
    if (node.op == &kTo)
      return this->node({&kCopy, {}, node.inputs, node.results, {}, node.passes_gradient}, module);
    const std::string stem = StrCat(module, module.empty() ? "" : "/", node.op->name);
    const auto result = [&](ValueId value) { return object(declare(value, stem)); };
    Texts fields = {
        field("op", json_string(node.op->name)),
        field("inputs",
              list(map_each(node.inputs, [&](ValueId input) { return name_text(input); }))),
        field("attributes", attributes(node, stem)),
        field("results", list(map_each(node.results, result)))};
    if (!node.passes_gradient) fields.push_back(field("no_grad", "true"));
    return object(fields);
  }

  std::string link(std::string_view key, const std::string& name, ValueId value) const {
    return object({field(key, json_string(name)), field("value", name_text(value))});
  }

  Texts updates() const {
    Texts lines;
    for (const VariableSlot& slot : function().variables) {
      if (slot.after != kNoValue)
        lines.push_back(link("variable", scope_.names[slot.before], slot.after));
    }
    return lines;
  }

  Sizes smallest_;
  bool all_inline_;
  Scope scope_;
  UniqueNames unique_;
  UniqueNames function_names_;
  Texts functions_;
  Texts data_;
  TensorMap large_;
  std::vector<Generator> generators_;
  Texts body_;
};

}  // namespace
}  // namespace internal

void save_graph(const Graph& graph, const std::filesystem::path& path) {
  using namespace internal;
  forbid_while_tracing("save a graph");
  const RecorderScope unrecorded(nullptr);
  // Nothing can lie beside a pipe.
  const Writer writer(data_of(graph), /*all_inline=*/is_stream(path));

  std::optional<WeightsFile> weights;
  const std::string earlier = own_weights_name(path);
  // Whichever graph is there in the end keeps its weights.
  const absl::Cleanup tidy = [&] {
    remove_unused_weights(path, earlier);
    if (weights) remove_unused_weights(path, weights->name);
  };
  if (!writer.large_tensors().empty()) weights = save_weights(writer.large_tensors(), path);
  write_file(path, writer.document(weights));
}

}  // namespace reel
