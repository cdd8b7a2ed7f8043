#include <algorithm>
#include <map>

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
#include "reel/graph/json/migration.h"
#include "reel/graph/json/weights_file.h"
#include "reel/graph/limits.h"

namespace reel {
namespace internal {
namespace {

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

  Function read(const std::filesystem::path& path) && {
    check_version();
    if (document_.contains("weights"))
      with_context([] { return "weights"; }, [&] { read_weights(document_["weights"], path); });
    read_dimensions();
    for_each(document_, "inputs", "input", &Reader::read_input);
    check_dimensions_are_bound();
    for_each(document_, "variables", "variable", &Reader::read_variable);
    for_each(document_, "constants", "constant", &Reader::read_constant);
    for_each(document_, "generators", "generator", &Reader::read_generator);
    for_each(document_, "draws", "draw", &Reader::read_draw);
    if (!is_version_1_) for_each(document_, "functions", "function", &Reader::list_function);
    for_each(document_, "nodes", "node",
             is_version_1_ ? &Reader::read_node_of_version_1 : &Reader::read_node);
    for_each(document_, "outputs", "output", &Reader::read_output);
    for_each(document_, "updates", "update of", &Reader::read_update);
    check_all_is_used();
    return std::move(scope_.function);
  }

 private:
  // The graph or the function that is being read, which sees only its own values.
  struct Scope {
    Function function;
    absl::flat_hash_map<std::string, ValueId> ids;
  };

  struct ListedFunction {
    const Json* item;
    bool is_used = false;
  };

  void for_each(const Json& owner, const char* section, std::string_view noun,
                void (Reader::*read_item)(const Json&)) {
    std::size_t index = 0;
    for (const Json& item : as_array(member(owner, section), section)) {
      with_context([&] { return to_text(noun, ' ', label_of(item, index)); },
                   [&] { (this->*read_item)(item); });
      ++index;
    }
  }

  void check_version() {
    if (!document_.contains("format") || document_["format"] != kGraphFormat) {
      refuse("not a Reel graph: \"format\" is not \"", kGraphFormat, '"');
    }
    expect_version(document_, kGraphVersion);
    is_version_1_ = document_["version"] == 1;
    expect_only(document_,
                {"format", "version", "weights", "dimensions", "inputs", "variables", "constants",
                 "draws", "generators", is_version_1_ ? "nodes" : "functions", "nodes", "outputs",
                 "updates", "data"});
  }

  void read_weights(const Json& item, const std::filesystem::path& path) {
    expect_only(item, {"file", "crc32"});
    WeightsFile file{as_string(member(item, "file"), "the file")};
    if (item.contains("crc32")) file.checksum = as_string(item["crc32"], "crc32");
    weights_ = load_weights(file, path);
  }

  // In version 1 a dimension is its example alone, and has every size.
  Dimension read_dimension(const std::string& name, const Json& item) const {
    check_dimension_name(name);
    if (!is_version_1_) expect_only(item, {"example", "least", "most", "step"});
    const auto number = [&](const Json& value, std::int64_t least, std::int64_t most) {
      const std::int64_t given = as_integer(value, name);
      if (given < least || given > most) fail_expected(value, name, to_text(least, " to ", most));
      return given;
    };
    Dimension dimension{name,
                        number(is_version_1_ ? item : member(item, "example"), 1, kLargestExample)};
    if (is_version_1_) return dimension;
    dimension.least = number(member(item, "least"), 0, dimension.example);
    dimension.step = number(member(item, "step"), 1, dimension.example);
    if (item.contains("most"))
      dimension.most = number(item["most"], dimension.example, Dimension::kUnbounded);
    if (!dimension.admits(dimension.example))
      refuse("the example of \"", name, "\" is no multiple of its step");
    return dimension;
  }

  void read_dimensions() {
    const Json::object_t& dimensions = as_object(member(document_, "dimensions"), "dimensions");
    check_dimension_count(dimensions.size(), kMostSavedDimensions);
    for (const auto& [name, item] : dimensions)
      graph_.dimensions.push_back(read_dimension(name, item));
    examples_ = example_sizes(graph_);
    smallest_ = smallest_sizes(graph_);
    for (const Dimension& each : graph_.dimensions)
      larger_[each.name] = std::min(each.example + each.step, each.most);
  }

  void check_dimensions_are_bound() const {
    Sizes unbound = examples_;
    for (const Port& input : graph_.inputs) {
      for (const SizeUse& use : graph_.values[input.value].sizes) unbound.erase(use.size.text());
    }
    if (!unbound.empty()) refuse("no input has the dimension \"", unbound.begin()->first, '"');
  }

  // `index` counts the integers that share `uses`.
  std::int64_t read_integer(const Json& value, std::string_view role, int& index,
                            std::vector<SizeUse>& uses) const {
    const int position = index++;
    if (!value.is_string()) return as_integer(value, role);
    const Size size = as_size(value, role);
    if (!size.is_number()) uses.push_back({position, size});
    return size.at(examples_);
  }

  Shape read_integers(const Json& value, std::string_view role, int& index,
                      std::vector<SizeUse>& uses) const {
    Shape integers;
    for (const Json& entry : as_array(value, role))
      integers.push_back(read_integer(entry, role, index, uses));
    return integers;
  }

  ValueId declare(const Json& item) {
    Value value{.device = device_};
    int index = 0;
    value.type = {as_dtype(member(item, "dtype")),
                  read_integers(member(item, "shape"), "the shape", index, value.sizes)};
    value.type.bytes();
    check_size(value, smallest_);
    if (!names_.insert(name_of(item)).second)
      refuse("the name ", excerpt(name_of(item)), " is defined twice");
    graph_.values.push_back(std::move(value));
    return scope_.ids[name_of(item)] = static_cast<ValueId>(graph_.values.size() - 1);
  }

  static const std::string& name_of(const Json& item) {
    const std::string& name = as_string(member(item, "name"), "the name");
    if (name.empty()) refuse("the name is empty");
    return name;
  }

  ValueId lookup(const Json& name) const {
    const auto found = scope_.ids.find(as_string(name, "a value's name"));
    if (found == scope_.ids.end())
      refuse("it reads ", excerpt(name), ", which nothing before it defines");
    return found->second;
  }

  void expect_fixed_type(ValueId value, const TensorType& expected) const {
    if (!graph_.values[value].sizes.empty()) refuse("its shape cannot depend on a dimension");
    if (graph_.type(value) != expected)
      refuse("it is ", graph_.type(value), ", expected ", expected);
  }

  Tensor read_data(const Json& item, ValueId value) {
    with_data_.insert(name_of(item));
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

  void check_all_is_used() const {
    const auto check = [&](const auto& by_name) {
      for (const auto& [name, elements] : by_name) {
        if (!with_data_.contains(name))
          refuse("there are values for ", excerpt(name), ", which is no variable or constant");
      }
    };
    check(as_object(member(document_, "data"), "data"));
    check(weights_);
    for (const auto& [name, listed] : functions_) {
      if (!listed.is_used) refuse("no node of the graph leads to function ", excerpt(name));
    }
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

  void list_function(const Json& item) {
    expect_only(item, {"name", "inputs", "constants", "nodes", "outputs"});
    if (!functions_.emplace(name_of(item), ListedFunction{&item}).second)
      refuse("two functions have this name");
  }

  void read_argument(const Json& item) {
    expect_only(item, {"name", "dtype", "shape"});
    graph_.inputs.push_back({name_of(item), declare(item)});
  }

  // A function belongs to one node, so a file cannot stand for a graph far larger than itself.
  Body read_body(const std::string& name) {
    const auto found = functions_.find(name);
    if (found == functions_.end()) refuse("there is no function ", excerpt(name));
    if (std::ranges::count(callers_, name) > 0) refuse("function ", excerpt(name), " calls itself");
    if (std::exchange(found->second.is_used, true))
      refuse("function ", excerpt(name), " belongs to an earlier node");
    if (callers_.size() == kDeepestNesting)
      refuse("function ", excerpt(name), " is nested more than ", kDeepestNesting, " deep");

    const Json& item = *found->second.item;
    callers_.push_back(name);
    Scope outer = std::exchange(scope_, {});
    with_context([&] { return "function " + excerpt(name); },
                 [&] {
                   for_each(item, "inputs", "input", &Reader::read_argument);
                   for_each(item, "constants", "constant", &Reader::read_constant);
                   for_each(item, "nodes", "node", &Reader::read_node);
                   for (const Json& output : as_array(member(item, "outputs"), "outputs"))
                     graph_.outputs.push_back({"", lookup(output)});
                 });
    callers_.pop_back();
    return as_body(std::exchange(scope_, std::move(outer)).function);
  }

  void read_attributes(const Json& given, Node& node) {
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
      } else if (kind == AttributeSpec::kBody) {
        node.attributes.push_back(read_body(as_string(value, name)));
      } else if (kind == AttributeSpec::kIntegers) {
        node.attributes.push_back(read_integers(value, name, index, node.sizes));
      } else {
        node.attributes.push_back(read_integer(value, name, index, node.sizes));
      }
    }
  }

  void read_node(const Json& item) {
    expect_only(item, {"op", "inputs", "attributes", "results", "no_grad"});
    const Json& op_name = member(item, "op");
    Node node{Op::named(as_string(op_name, "the op"))};
    if (node.op == nullptr || node.op->is_plan_only) {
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
    node.passes_gradient = !item.contains("no_grad") || !as_bool(item["no_grad"], "no_grad");
    node_at(graph_, node, examples_);
    // A second size shows a number where a dimension belongs, and the reverse.
    if (!graph_.dimensions.empty())
      with_context([] { return "with each dimension one step larger"; },
                   [&] { node_at(graph_, node, larger_); });
    graph_.nodes.push_back(std::move(node));
  }

  void read_node_of_version_1(const Json& item) {
    const auto extent_of = [&](const Json& name, std::int64_t axis) {
      const Value& value = graph_.values[lookup(name)];
      axis = resolve_axis("unslice", axis, value.type.shape.size());
      return size_of(value.sizes, static_cast<int>(axis), value.type.shape[axis]);
    };
    for (const Json& node : upgraded_node(item, extent_of)) read_node(node);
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
  bool is_version_1_ = false;
  Scope scope_;
  Function& graph_ = scope_.function;
  Sizes examples_;
  Sizes smallest_;
  Sizes larger_;
  TensorMap weights_;
  absl::flat_hash_set<std::string> names_;
  absl::flat_hash_set<std::string> with_data_;
  std::map<std::string, ListedFunction> functions_;
  std::vector<std::string> callers_;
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
