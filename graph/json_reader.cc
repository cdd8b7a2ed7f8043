#include <algorithm>
#include <cmath>
#include <limits>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "reel/core/io/file.h"
#include "reel/core/io/json.h"
#include "reel/core/recorder.h"
#include "reel/core/visit_dtype.h"
#include "reel/graph/dimensions.h"
#include "reel/graph/graph.h"
#include "reel/graph/json_format.h"

namespace reel {
namespace internal {
namespace {

template <typename... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  fail(ErrorKind::kFile, parts...);
}

std::optional<double> special_real(const Json& value) {
  if (!value.is_string()) return std::nullopt;
  const std::string& text = value.get_ref<const std::string&>();
  if (text == kNanText) return std::numeric_limits<double>::quiet_NaN();
  if (text == kInfinityText) return std::numeric_limits<double>::infinity();
  if (text == kNegativeInfinityText) return -std::numeric_limits<double>::infinity();
  return std::nullopt;
}

template <typename T>
T as_element(const Json& value, std::string_view role) {
  if constexpr (std::is_same_v<T, bool>) {
    return as_bool(value, role);
  } else if constexpr (std::is_integral_v<T>) {
    if (const std::int64_t integer = as_integer(value, role); std::in_range<T>(integer))
      return static_cast<T>(integer);
  } else if constexpr (ComplexNumber<T>) {
    using Part = typename T::value_type;
    if (!value.is_array() || value.size() != 2) fail_expected(value, role, "[real, imaginary]");
    return {as_element<Part>(value[0], role), as_element<Part>(value[1], role)};
  } else {
    if (const auto special = special_real(value)) return static_cast<T>(*special);
    if (value.is_number()) {
      const auto rounded = static_cast<T>(value.get<double>());
      if (std::isfinite(static_cast<double>(rounded))) return rounded;
    }
  }
  fail_expected(value, role, to_text("a number that ", dtype_of<T>, " can hold"));
}

DType as_dtype(const Json& value) {
  if (const auto dtype = dtype_named(as_string(value, "the dtype"))) return *dtype;
  refuse("unknown dtype ", excerpt(value));
}

std::uint64_t as_unsigned(const Json& value, std::string_view role) {
  if (!value.is_number_unsigned()) fail_expected(value, role, "an integer of 0 or more");
  return value.get<std::uint64_t>();
}

// What to call an item of a section in an error: its name, or that of its first result.
std::string label_of(const Json& item, std::size_t index) {
  for (const char* path : {"/name", "/variable", "/results/0/name"}) {
    const Json::json_pointer pointer(path);
    if (item.contains(pointer)) return excerpt(item[pointer]);
  }
  return to_text(index);
}

class Reader {
 public:
  Reader(const Json& document, Device device) : document_(document), device_(device) {}

  GraphData read() && {
    check_version();
    read_dimensions();
    for_each("inputs", "input", &Reader::read_input);
    check_dimensions_are_bound();
    for_each("variables", "variable", &Reader::read_variable);
    for_each("constants", "constant", &Reader::read_constant);
    for_each("generators", "generator", &Reader::read_generator);
    for_each("draws", "draw", &Reader::read_draw);
    for_each("nodes", "node", &Reader::read_node);
    for_each("outputs", "output", &Reader::read_output);
    for_each("updates", "update of", &Reader::read_update);
    return std::move(graph_);
  }

 private:
  void for_each(const char* section, std::string_view noun,
                void (Reader::*read_item)(const Json&)) {
    std::size_t index = 0;
    for (const Json& item : as_array(member(document_, section), section)) {
      with_context([&] { return to_text(noun, ' ', label_of(item, index)); },
                   [&] { (this->*read_item)(item); });
      ++index;
    }
  }

  void check_version() const {
    if (!document_.contains("format") || document_["format"] != kGraphFormat) {
      refuse("not a Reel graph: \"format\" is not \"", kGraphFormat, '"');
    }
    const std::int64_t version = as_integer(member(document_, "version"), "the version");
    if (version > kGraphVersion) {
      refuse("format version ", version, " is newer than this Reel, which reads up to version ",
             kGraphVersion);
    }
    if (version < 1) refuse("there is no format version ", version);
  }

  void read_dimensions() {
    for (const auto& [name, size] : as_object(member(document_, "dimensions"), "dimensions")) {
      check_dimension_name(name);
      graph_.dimensions.push_back({name, as_integer(size, name)});
      if (graph_.dimensions.back().example < 1) fail_expected(size, name, "1 or more");
    }
  }

  void check_dimensions_are_bound() const {
    std::vector<bool> bound(graph_.dimensions.size());
    for (const Port& input : graph_.inputs) {
      for (const DimensionUse& use : graph_.values[input.value].dimension_uses)
        bound[use.dimension] = true;
    }
    for (std::size_t i = 0; i < bound.size(); ++i) {
      if (!bound[i]) refuse("no input has the dimension \"", graph_.dimensions[i].name, '"');
    }
  }

  // `index` counts the integers that share `uses`.
  std::int64_t read_integer(const Json& value, std::string_view role, int& index,
                            std::vector<DimensionUse>& uses) const {
    const int position = index++;
    return value.is_string() ? from_extent(graph_, as_string(value, role), position, uses)
                             : as_integer(value, role);
  }

  Shape read_integers(const Json& value, std::string_view role, int& index,
                      std::vector<DimensionUse>& uses) const {
    Shape integers;
    for (const Json& entry : as_array(value, role))
      integers.push_back(read_integer(entry, role, index, uses));
    return integers;
  }

  ValueId declare(const Json& item) {
    Value value{.device = device_};
    int index = 0;
    value.type = {as_dtype(member(item, "dtype")),
                  read_integers(member(item, "shape"), "the shape", index, value.dimension_uses)};
    value.type.bytes();
    const auto id = static_cast<ValueId>(graph_.values.size());
    if (!ids_.emplace(name_of(item), id).second)
      refuse("the name ", excerpt(name_of(item)), " is defined twice");
    graph_.values.push_back(std::move(value));
    return id;
  }

  static const std::string& name_of(const Json& item) {
    return as_string(member(item, "name"), "the name");
  }

  ValueId lookup(const Json& name) const {
    const auto found = ids_.find(as_string(name, "a value's name"));
    if (found == ids_.end())
      refuse("it reads ", excerpt(name), ", which nothing before it defines");
    return found->second;
  }

  void expect_fixed_type(ValueId value, const TensorType& expected) const {
    if (!graph_.values[value].dimension_uses.empty())
      refuse("its shape cannot depend on a dimension");
    if (graph_.type(value) != expected)
      refuse("it is ", graph_.type(value), ", expected ", expected);
  }

  Tensor read_data(const Json& item, ValueId value) const {
    const TensorType& type = graph_.type(value);
    expect_fixed_type(value, type);
    const Json& data = member(document_, "data");
    if (!data.contains(name_of(item))) refuse("\"data\" has no values for it");
    const Json::array_t& elements = as_array(data[name_of(item)], "its data");
    if (std::ssize(elements) != type.count())
      refuse(type, " takes ", type.count(), " values, not ", elements.size());
    return visit_dtype(type.dtype, [&]<typename T>() {
      std::vector<T> values;
      values.reserve(elements.size());
      for (const Json& element : elements) values.push_back(as_element<T>(element, "a value"));
      return tensor(values, type.shape, device_);
    });
  }

  void read_input(const Json& item) {
    const ValueId value = declare(item);
    for (const Extent& extent : extents_of(graph_, value)) {
      if (!extent.name.empty()) check_dimension_name(extent.name);
    }
    graph_.inputs.push_back({name_of(item), value});
  }

  void read_variable(const Json& item) {
    const ValueId value = declare(item);
    const VariableOptions options{as_bool(member(item, "trainable"), "trainable"), name_of(item)};
    slots_[value] = graph_.variables.size();
    graph_.variables.push_back({options.name, Variable(read_data(item, value), options), value});
  }

  void read_constant(const Json& item) {
    const ValueId value = declare(item);
    graph_.constants.push_back({value, read_data(item, value)});
  }

  void read_generator(const Json& item) {
    generators_.emplace_back(as_unsigned(member(item, "seed"), "the seed"),
                             as_unsigned(member(item, "position"), "the position"));
  }

  void read_draw(const Json& item) {
    const ValueId value = declare(item);
    expect_fixed_type(value, {DType::kU32, {4}});
    const std::uint64_t index = as_unsigned(member(item, "generator"), "the generator");
    if (index >= generators_.size()) refuse("there is no generator ", index);
    graph_.draws.push_back({value, generators_[index]});
  }

  void read_attributes(const Json& given, Node& node) const {
    for (const auto& [name, value] : as_object(given, "attributes")) {
      if (std::ranges::count(node.op->attributes, name, &AttributeSpec::name) == 0) {
        refuse(node.op->name, " has no attribute ", excerpt(name));
      }
    }
    int index = 0;
    for (const auto& [name, kind] : node.op->attributes) {
      const Json& value = member(given, std::string(name).c_str());
      const bool is_real = value.is_number_float() || special_real(value);
      if (kind == AttributeSpec::kReal || (kind == AttributeSpec::kNumber && is_real)) {
        node.attributes.push_back(as_element<double>(value, name));
      } else if (kind == AttributeSpec::kFlag) {
        node.attributes.push_back(as_bool(value, name));
      } else if (kind == AttributeSpec::kDType) {
        node.attributes.push_back(as_dtype(value));
      } else if (kind == AttributeSpec::kIntegers) {
        node.attributes.push_back(read_integers(value, name, index, node.dimension_uses));
      } else {
        node.attributes.push_back(read_integer(value, name, index, node.dimension_uses));
      }
    }
  }

  void read_node(const Json& item) {
    const Json& op_name = member(item, "op");
    Node node{Op::named(as_string(op_name, "the op"))};
    if (node.op == nullptr) {
      const bool is_users = as_string(op_name, "the op").starts_with(kUserOpPrefix);
      refuse("unknown op ", excerpt(op_name), is_users ? "; call define_op for it first" : "");
    }
    for (const Json& input : as_array(member(item, "inputs"), "inputs"))
      node.inputs.push_back(lookup(input));
    read_attributes(member(item, "attributes"), node);

    const Types types = graph_.result_types(*node.op, node.attributes, node.inputs);
    const Json::array_t& results = as_array(member(item, "results"), "results");
    if (results.size() != types.size())
      refuse(node.op->name, " has ", types.size(), " results, not ", results.size());
    for (std::size_t i = 0; i < types.size(); ++i) {
      node.results.push_back(declare(results[i]));
      if (const TensorType& declared = graph_.type(node.results[i]); declared != types[i]) {
        refuse("it is declared as ", declared, ", but ", node.op->name, " gives ", types[i]);
      }
    }
    graph_.nodes.push_back(std::move(node));
  }

  void read_output(const Json& item) {
    if (!output_names_.insert(name_of(item)).second) refuse("two outputs have this name");
    graph_.outputs.push_back({name_of(item), lookup(member(item, "value"))});
  }

  void read_update(const Json& item) {
    const auto found = slots_.find(lookup(member(item, "variable")));
    if (found == slots_.end()) refuse("it is not a variable");
    VariableSlot& slot = graph_.variables[found->second];
    if (slot.after != kNoValue) refuse("it is updated twice");
    slot.after = lookup(member(item, "value"));
    expect_fixed_type(slot.after, graph_.type(slot.before));
  }

  const Json& document_;
  Device device_;
  GraphData graph_;
  absl::flat_hash_map<std::string, ValueId> ids_;
  absl::flat_hash_map<ValueId, std::size_t> slots_;
  absl::flat_hash_set<std::string> output_names_;
  std::vector<Generator> generators_;
};

}  // namespace
}  // namespace internal

Graph load_graph(const std::filesystem::path& path, Device device) {
  using namespace internal;
  forbid_while_tracing("load a graph");
  std::ostringstream text;
  text << open_file(path).rdbuf();
  return with_context([&] { return path.string(); },
                      [&] { return make_graph(Reader(parse_json(text.view()), device).read()); });
}

}  // namespace reel
