#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "reel/core/column.h"
#include "reel/core/io/file.h"
#include "reel/core/io/json.h"
#include "reel/core/recorder.h"
#include "reel/core/visit_dtype.h"
#include "reel/graph/dimensions.h"
#include "reel/graph/graph.h"
#include "reel/graph/json_format.h"
#include "reel/graph/names.h"

namespace reel {
namespace internal {
namespace {

using absl::StrCat;
using Texts = std::vector<std::string>;

// The shortest text that reads back as the same number, and never as an integer.
template <std::floating_point T>
std::string element_text(T value) {
  if (std::isnan(value)) return json_string(kNanText);
  if (std::isinf(value)) return json_string(value > 0 ? kInfinityText : kNegativeInfinityText);
  std::array<char, 32> digits{};
  const char* end = std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr;
  // Readers go through a double, which rounds a few short texts of floats the other way.
  double read = 0;
  std::from_chars(digits.data(), end, read);
  if (static_cast<T>(read) != value) return element_text(double{value});
  const std::string_view text(digits.data(), end);
  return StrCat(text, text.find_first_of(".e") == std::string_view::npos ? ".0" : "");
}

std::string element_text(bool value) { return value ? "true" : "false"; }
std::string element_text(std::integral auto value) { return StrCat(std::int64_t{value}); }

template <int kExponentBits>
std::string element_text(Half<kExponentBits> value) {
  return element_text(static_cast<float>(value));
}
template <typename T>
std::string element_text(std::complex<T> value) {
  return StrCat("[", element_text(value.real()), ",", element_text(value.imag()), "]");
}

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

std::string tensor_text(const Tensor& tensor) {
  return visit_dtype(tensor.dtype(), [&]<typename T>() {
    std::string text;
    for (const T value : tensor.to_vector<T>())
      absl::StrAppend(&text, text.empty() ? "" : ",", element_text(value));
    return StrCat("[", text, "]");
  });
}

class Writer {
 public:
  explicit Writer(const GraphData& graph) : graph_(graph), names_(graph.values.size()) {}

  std::string document() {
    // A braced list is evaluated in order, so each value is declared before it is used.
    const Texts members = {
        field("format", json_string(kGraphFormat)),
        field("version", StrCat(kGraphVersion)),
        field("dimensions",
              object(column(graph_.dimensions,
                            [](const Dimension& d) { return field(d.name, StrCat(d.example)); }))),
        section("inputs", column(graph_.inputs,
                                 [&](const Port& p) { return object(declare(p.value, p.name)); })),
        section("variables",
                column(graph_.variables, [&](const VariableSlot& s) { return variable(s); })),
        section("constants",
                column(graph_.constants, [&](const Constant& c) { return constant(c); })),
        section("draws", column(graph_.draws, [&](const Draw& d) { return draw(d); })),
        section("generators", column(generators_, generator)),
        section("nodes", column(graph_.nodes, [&](const Node& n) { return node(n); })),
        section("outputs",
                column(graph_.outputs,
                       [&](const Port& p) { return link("name", json_string(p.name), p.value); })),
        section("updates", updates()),
        section("data", data_, "{}"),
    };
    return StrCat("{\n  ", absl::StrJoin(members, ",\n  "), "\n}\n");
  }

 private:
  Texts declare(ValueId value, const std::string& stem) {
    names_[value] = json_string(unique_.claim(stem));
    return {field("name", names_[value]),
            field("dtype", json_string(dtype_name(graph_.type(value).dtype))),
            field("shape", list(column(extents_of(graph_, value), extent_text)))};
  }

  Texts declare_with_data(ValueId value, const std::string& stem, const Tensor& tensor) {
    if (type_of(tensor) != graph_.type(value)) {
      fail(ErrorKind::kDTypeMismatch, "save_graph: Variable \"", stem, "\" was ",
           graph_.type(value), " when the graph was recorded, and is now ", type_of(tensor));
    }
    Texts fields = declare(value, stem);
    data_.push_back(StrCat(names_[value], ": ", tensor_text(tensor)));
    return fields;
  }

  std::string variable(const VariableSlot& slot) {
    Texts fields = declare_with_data(slot.before, slot.name, slot.variable.value());
    fields.push_back(field("trainable", element_text(slot.variable.trainable())));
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
        return list(column(value, integer));
      } else if constexpr (std::is_same_v<T, DType>) {
        return json_string(dtype_name(value));
      } else {
        return element_text(value);
      }
    };
    Texts fields;
    for (const Attribute& attribute : node.attributes) {
      fields.push_back(field(node.op->attributes[fields.size()].name, std::visit(text, attribute)));
    }
    return object(fields);
  }

  std::string node(const Node& node) {
    const auto result = [&](ValueId value) {
      return object(declare(value, StrCat(node.op->name, "_", ++results_)));
    };
    return object(
        {field("op", json_string(node.op->name)),
         field("inputs", list(column(node.inputs, [&](ValueId input) { return names_[input]; }))),
         field("attributes", attributes(node)),
         field("results", list(column(node.results, result)))});
  }

  std::string link(std::string_view key, const std::string& name, ValueId value) const {
    return object({field(key, name), field("value", names_[value])});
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
  UniqueNames unique_;
  Texts names_;  // One to a value, as JSON strings.
  Texts data_;
  std::vector<Generator> generators_;
  int results_ = 0;
};

}  // namespace
}  // namespace internal

void save_graph(const Graph& graph, const std::filesystem::path& path) {
  internal::forbid_while_tracing("save a graph");
  const std::string text = internal::Writer(internal::data_of(graph)).document();
  internal::write_file(path, [&](const internal::WriteBytes& write) { write(text); });
}

}  // namespace reel
