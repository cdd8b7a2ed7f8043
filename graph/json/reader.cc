#include <algorithm>

#include <absl/cleanup/cleanup.h>
#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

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

namespace reel {
namespace internal {
namespace {

constexpr std::int64_t kLargestExample = 1 << 20;

DType as_dtype(const Json& value) {
  if (const auto dtype = dtype_named(as_string(value, "the dtype"))) return *dtype;
  refuse("unknown dtype ", excerpt(value));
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

  GraphData read(const std::filesystem::path& path) && {
    check_version();
    expect_only(document_,
                {"format", "version", "weights", "dimensions", "inputs", "variables", "constants",
                 "draws", "generators", "nodes", "outputs", "updates", "data"});
    if (document_.contains("weights"))
      with_context([] { return "weights"; }, [&] { read_weights(document_["weights"], path); });
    read_dimensions();
    for_each("inputs", "input", &Reader::read_input);
    check_dimensions_are_bound();
    for_each("variables", "variable", &Reader::read_variable);
    for_each("constants", "constant", &Reader::read_constant);
    check_data_is_declared();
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
    expect_version(document_, kGraphVersion);
  }

  void read_weights(const Json& item, const std::filesystem::path& path) {
    expect_only(item, {"file", "crc32"});
    WeightsFile file{as_string(member(item, "file"), "the file")};
    if (item.contains("crc32")) file.checksum = as_string(item["crc32"], "crc32");
    weights_ = load_weights(file, path);
  }

  void read_dimensions() {
    const Json::object_t& dimensions = as_object(member(document_, "dimensions"), "dimensions");
    check_dimension_count(dimensions.size(), kMostSavedDimensions);
    for (const auto& [name, size] : dimensions) {
      check_dimension_name(name);
      const std::int64_t example = as_integer(size, name);
      if (example < 1 || example > kLargestExample)
        fail_expected(size, name, to_text("1 to ", kLargestExample));
      graph_.dimensions.push_back({name, example});
      other_sizes_.push_back(example + 1);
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
    check_size(graph_, id);
    return id;
  }

  static const std::string& name_of(const Json& item) {
    const std::string& name = as_string(member(item, "name"), "the name");
    if (name.empty()) refuse("the name is empty");
    return name;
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
    const Json::object_t& data = as_object(member(document_, "data"), "data");
    const auto written = data.find(name_of(item));
    const auto stored = weights_.find(name_of(item));
    if (stored == weights_.end()) {
      if (written == data.end()) refuse("neither \"data\" nor a weights file has values for it");
      return as_elements(written->second, type, device_);
    }
    if (written != data.end()) refuse("both \"data\" and the weights file have values for it");
    if (type_of(stored->second) != type)
      refuse("it is ", type, ", but the weights file has ", type_of(stored->second));
    return stored->second.to(device_);
  }

  void check_data_is_declared() const {
    const auto check = [&](const auto& by_name) {
      for (const auto& [name, elements] : by_name) {
        const auto found = ids_.find(name);
        if (found == ids_.end() || found->second < std::ssize(graph_.inputs))
          refuse("there are values for ", excerpt(name), ", which is no variable or constant");
      }
    };
    check(as_object(member(document_, "data"), "data"));
    check(weights_);
  }

  void read_input(const Json& item) {
    expect_only(item, {"name", "dtype", "shape"});
    const ValueId value = declare(item);
    for (const Extent& extent : extents_of(graph_, value)) {
      if (!extent.name.empty()) check_dimension_name(extent.name);
    }
    graph_.inputs.push_back({name_of(item), value});
  }

  void read_variable(const Json& item) {
    expect_only(item, {"name", "dtype", "shape", "trainable"});
    const ValueId value = declare(item);
    const VariableOptions options{as_bool(member(item, "trainable"), "trainable"), name_of(item)};
    slots_[value] = graph_.variables.size();
    graph_.variables.push_back({options.name, Variable(read_data(item, value), options), value});
  }

  void read_constant(const Json& item) {
    expect_only(item, {"name", "dtype", "shape"});
    const ValueId value = declare(item);
    graph_.constants.push_back({value, read_data(item, value)});
  }

  void read_generator(const Json& item) {
    expect_only(item, {"seed", "position"});
    generators_.emplace_back(as_unsigned(member(item, "seed"), "the seed"),
                             as_unsigned(member(item, "position"), "the position"));
  }

  void read_draw(const Json& item) {
    expect_only(item, {"name", "dtype", "shape", "generator"});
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
      if (kind == AttributeSpec::kReal || (kind == AttributeSpec::kNumber && is_real(value))) {
        node.attributes.push_back(as_any_real(value, name));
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
    expect_only(item, {"op", "inputs", "attributes", "results"});
    const Json& op_name = member(item, "op");
    Node node{Op::named(as_string(op_name, "the op"))};
    if (node.op == nullptr) {
      const bool is_users = as_string(op_name, "the op").starts_with(kUserOpPrefix);
      refuse("unknown op ", excerpt(op_name), is_users ? "; call define_op for it first" : "");
    }
    for (const Json& input : as_array(member(item, "inputs"), "inputs"))
      node.inputs.push_back(lookup(input));
    read_attributes(member(item, "attributes"), node);

    for (const Json& result : as_array(member(item, "results"), "results")) {
      expect_only(result, {"name", "dtype", "shape"});
      node.results.push_back(declare(result));
    }
    check_results(node, map_each(graph_.dimensions, &Dimension::example));
    // A second size shows a number where a dimension belongs, and the reverse.
    if (!other_sizes_.empty())
      with_context([] { return "with each dimension one larger"; },
                   [&] { check_results(node, other_sizes_); });
    graph_.nodes.push_back(std::move(node));
  }

  void check_results(const Node& node, const Shape& sizes) const {
    const auto type = [&](ValueId value) { return type_for(graph_, value, sizes); };
    const std::vector<TensorType> inputs = map_each(node.inputs, type);
    const Types given =
        node.op->result_types(attributes_for(graph_, node, sizes),
                              map_each(inputs, [](const TensorType& t) { return &t; }));
    if (node.results.size() != given.size())
      refuse(node.op->name, " has ", given.size(), " results, not ", node.results.size());
    for (std::size_t i = 0; i < given.size(); ++i) {
      if (const TensorType declared = type(node.results[i]); declared != given[i])
        refuse("it is declared as ", declared, ", but ", node.op->name, " gives ", given[i]);
    }
  }

  void read_output(const Json& item) {
    expect_only(item, {"name", "value"});
    if (!output_names_.insert(name_of(item)).second) refuse("two outputs have this name");
    graph_.outputs.push_back({name_of(item), lookup(member(item, "value"))});
  }

  void read_update(const Json& item) {
    expect_only(item, {"variable", "value"});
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
  Shape other_sizes_;
  TensorMap weights_;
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
  const RecorderScope unrecorded(nullptr);
  const std::string text = read_file(path);
  return in_file(path, [&] {
    Json document = parse_json(text);
    const absl::Cleanup discard = [&] { dismantle(document); };
    return make_graph(Reader(document, device).read(path));
  });
}

}  // namespace reel
