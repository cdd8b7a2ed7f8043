#include "reel/graph/json/migration.h"

#include "reel/core/base/files/file.h"

namespace reel::internal {
namespace {

Json size_json(const Size& size) {
  return size.is_number() ? Json(size.at({})) : Json(size.text());
}

// A slice had a count where it now has Python's stop.
void add_stop(Json& attributes, const Size& count) {
  if (attributes.contains("stop")) refuse("in version 1 it has no attribute \"stop\"");
  const Size start = as_size(member(attributes, "start"), "start");
  std::int64_t step = as_integer(member(attributes, "step"), "step");
  // A step that is never taken may be any number, and could overflow.
  if (count.is_number() && count.at({}) <= 1) step = step < 0 ? -1 : 1;
  attributes["stop"] = size_json(start + count * step);
}

// A node of `op` on some inputs, whose result is like the first of `node` and has a name of its
// own.
Json helper_node(const Json& node, const char* op, Json inputs, Json attributes) {
  const Json::array_t& results = as_array(member(node, "results"), "results");
  if (results.empty()) refuse("it has no results");
  Json result = results[0];
  result["name"] = as_string(member(result, "name"), "the name") + " (" + op + " of version 1)";
  return {{"op", op},
          {"inputs", std::move(inputs)},
          {"attributes", std::move(attributes)},
          {"results", Json::array({result})}};
}

}  // namespace

Size as_size(const Json& value, std::string_view role) {
  return value.is_string() ? Size::parse(as_string(value, role)) : as_integer(value, role);
}

std::vector<Json> upgraded_node(
    Json node, const std::function<Size(const Json& name, std::int64_t axis)>& extent_of) {
  const std::string op = as_string(member(node, "op"), "the op");
  Json::array_t inputs = as_array(member(node, "inputs"), "inputs");
  as_object(member(node, "attributes"), "attributes");
  Json& attributes = node["attributes"];

  if (op == "slice") {
    add_stop(attributes, as_size(member(attributes, "count"), "count"));
    attributes.erase("count");
  } else if (op == "unslice" && !inputs.empty()) {
    add_stop(attributes, extent_of(inputs[0], as_integer(member(attributes, "axis"), "axis")));
  } else if (op.starts_with("convolution")) {
    attributes["groups"] = 1;
  } else if (op.starts_with("attention")) {
    attributes["dropout"] = 0.0;
  } else if (op == "matmul_add" && inputs.size() == 3) {
    // This op and the next now belong to plans alone.
    const Json product =
        helper_node(node, "matmul", Json::array({inputs[0], inputs[1]}), attributes);
    node.update({{"op", "add"},
                 {"inputs", Json::array({product["results"][0]["name"], inputs[2]})},
                 {"attributes", Json::object()}});
    return {product, node};
  } else if (op == "adamw_outer" && inputs.size() > 2) {
    const Json gradient = helper_node(
        node, "multiply", Json::array_t(inputs.end() - 2, inputs.end()), Json::object());
    inputs.pop_back();
    inputs.back() = gradient["results"][0]["name"];
    node.update({{"op", "adamw"}, {"inputs", inputs}});
    return {gradient, node};
  }
  return std::vector<Json>(1, node);
}

}  // namespace reel::internal
