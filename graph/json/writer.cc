#include <algorithm>

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "reel/core/base/files/file.h"
#include "reel/core/base/files/json.h"
#include "reel/core/base/map_each.h"
#include "reel/core/dispatch/context.h"
#include "reel/graph/dimensions.h"
#include "reel/graph/graph.h"
#include "reel/graph/json/elements.h"
#include "reel/graph/json/format.h"
#include "reel/graph/json/weights_file.h"
#include "reel/graph/limits.h"
#include "reel/graph/modules.h"
#include "reel/graph/names.h"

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

// A member of the top object, with one item to a line.
std::string section(std::string_view key, const Texts& items, std::string_view brackets = "[]") {
  if (items.empty()) return field(key, brackets);
  return field(key, StrCat(brackets.substr(0, 1), "\n    ", absl::StrJoin(items, ",\n    "), "\n  ",
                           brackets.substr(1)));
}

std::string extent_text(const Extent& extent) {
  return extent.name.empty() ? StrCat(extent.size) : json_string(extent.name);
}

class Writer {
 public:
  Writer(const GraphData& graph, bool all_inline)
      : graph_(graph), all_inline_(all_inline), names_(graph.values.size()) {
    // A braced list is evaluated in order, so each value is declared before it is used.
    body_ = {
        field("dimensions", dimensions()),
        section("inputs",
                map_each(graph_.inputs,
                         [&](const Port& p) { return object(declare(p.value, p.name)); })),
        section("variables",
                map_each(graph_.variables, [&](const VariableSlot& s) { return variable(s); })),
        section("constants",
                map_each(graph_.constants, [&](const Constant& c) { return constant(c); })),
        section("draws", map_each(graph_.draws, [&](const Draw& d) { return draw(d); })),
        section("generators", map_each(generators_, generator)),
        section("nodes", nodes()),
        section("outputs", map_each(graph_.outputs,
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
  std::string dimensions() const {
    check_dimension_count(graph_.dimensions.size(), kMostSavedDimensions);
    Texts fields = map_each(graph_.dimensions,
                            [](const Dimension& d) { return field(d.name, StrCat(d.example)); });
    std::ranges::sort(fields);
    return object(fields);
  }

  std::string name_text(ValueId value) const { return json_string(names_[value]); }

  Texts declare(ValueId value, const std::string& stem) {
    names_[value] = unique_.claim(stem);
    with_context([&] { return "save_graph: " + excerpt(names_[value]); },
                 [&] { check_size(graph_, value); });
    return {field("name", name_text(value)),
            field("dtype", json_string(dtype_name(graph_.type(value).dtype))),
            field("shape", list(map_each(extents_of(graph_, value), extent_text)))};
  }

  Texts declare_with_data(ValueId value, const std::string& stem, const Tensor& tensor) {
    Texts fields = declare(value, stem);
    if (all_inline_ || tensor.size() <= kMostInlineElements ||
        !fits_tensor_file(names_[value], tensor.dtype())) {
      data_.push_back(field(names_[value], elements_text(tensor)));
    } else {
      large_[names_[value]] = tensor.to(Device::cpu());
    }
    return fields;
  }

  std::string variable(const VariableSlot& slot) {
    Texts fields = declare_with_data(slot.before, slot.name, present_value(graph_, slot));
    fields.push_back(field("trainable", json_text(slot.variable.trainable())));
    return object(fields);
  }

  std::string constant(const Constant& constant) {
    return object(declare_with_data(constant.value, "constant", constant.tensor));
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

  std::string attributes(const Node& node) const {
    int index = 0;
    const auto integer = [&](std::int64_t value) {
      return extent_text(to_extent(graph_, node.dimension_uses, index++, value));
    };
    const auto text = [&]<typename T>(const T& value) {
      if constexpr (std::is_same_v<T, std::int64_t>) {
        return integer(value);
      } else if constexpr (std::is_same_v<T, Shape>) {
        return list(map_each(value, integer));
      } else if constexpr (std::is_same_v<T, DType>) {
        return json_string(dtype_name(value));
      } else if constexpr (std::is_same_v<T, bool>) {
        return json_text(value);
      } else {
        return real_text(value);
      }
    };
    Texts fields;
    for (const Attribute& attribute : node.attributes) {
      fields.push_back(field(node.op->attributes[fields.size()].name, std::visit(text, attribute)));
    }
    return object(fields);
  }

  Texts nodes() {
    Texts lines;
    for (const std::string_view module : find_modules(graph_))
      lines.push_back(node(graph_.nodes[lines.size()], module));
    return lines;
  }

  std::string node(const Node& node, std::string_view module) {
    const std::string stem = StrCat(module, module.empty() ? "" : "/", node.op->name);
    const auto result = [&](ValueId value) { return object(declare(value, stem)); };
    return object({field("op", json_string(node.op->name)),
                   field("inputs", list(map_each(node.inputs,
                                                 [&](ValueId input) { return name_text(input); }))),
                   field("attributes", attributes(node)),
                   field("results", list(map_each(node.results, result)))});
  }

  std::string link(std::string_view key, const std::string& name, ValueId value) const {
    return object({field(key, json_string(name)), field("value", name_text(value))});
  }

  Texts updates() const {
    Texts lines;
    for (const VariableSlot& slot : graph_.variables) {
      if (slot.after != kNoValue)
        lines.push_back(link("variable", names_[slot.before], slot.after));
    }
    return lines;
  }

  const GraphData& graph_;
  bool all_inline_;
  UniqueNames unique_;
  Texts names_;  // One to a value.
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
