#include "reel/graph/onnx/import/node_call.h"

#include <algorithm>

#include <absl/strings/str_join.h>

#include "reel/core/base/files/json.h"
#include "reel/core/dispatch/context.h"
#include "reel/core/ops.h"
#include "reel/core/ops/conversion.h"
#include "reel/graph/onnx/import/pass.h"

namespace reel::internal::onnx {
namespace {

// Lists of extents, axes and the like.
constexpr std::int64_t kLongestList = 4096;

void check_length(std::int64_t length) {
  if (length > kLongestList)
    refuse("a list of ", length, " settings is longer than ", kLongestList);
}

template <typename List>
auto only(const List& list, std::size_t i) {
  if (list.size() != 1) refuse("its input ", i, " has ", list.size(), " elements, expected one");
  return list[0];
}

}  // namespace

NodeCall::NodeCall(const ModelNode& node, std::vector<Tensor> inputs, Pass& pass)
    : node_(node),
      opset_(pass.opset()),
      inputs_(std::move(inputs)),
      pass_(pass),
      is_read_(inputs_.size()) {}

Tensor NodeCall::operator[](std::size_t i) {
  if (!has(i)) refuse("its input ", i, " is missing");
  is_read_[i] = true;
  return inputs_[i];
}

std::vector<Tensor> NodeCall::inputs() {
  std::vector<Tensor> all = {(*this)[0]};
  while (all.size() < inputs_.size()) all.push_back((*this)[all.size()]);
  return all;
}

template <typename T>
std::vector<T> NodeCall::elements(std::size_t i) {
  check_length((*this)[i].size());
  const Tensor known = pass_.evaluator().evaluate((*this)[i]);
  const RecorderScope untraced(nullptr);
  return cast(known, dtype_of<T>).template to_vector<T>();
}

Shape NodeCall::integers(std::size_t i) {
  if (!is_integer((*this)[i].dtype()))
    refuse("its input ", i, " is ", (*this)[i].dtype(), ", expected integers");
  return elements<std::int64_t>(i);
}

std::vector<double> NodeCall::reals(std::size_t i) { return elements<double>(i); }

std::int64_t NodeCall::integer(std::size_t i) { return only(integers(i), i); }

Scalar NodeCall::number(std::size_t i) {
  return is_integer((*this)[i].dtype()) ? Scalar(integer(i)) : Scalar(only(reals(i), i));
}

bool NodeCall::is_static(const Tensor& x) const { return pass_.evaluator().is_static(x); }

bool NodeCall::truth_of(const Tensor& x) {
  const bool holds = [known = pass_.evaluator().evaluate(x)] {
    const RecorderScope untraced(nullptr);
    return known.item<bool>();
  }();
  // A constant needs no check.
  if (data_of(x).is_traced()) assume([&] { return reshape(holds ? x : !x, {}); });
  return holds;
}

void NodeCall::assume(const std::function<Tensor()>& holds) { pass_.assume(holds); }

std::vector<Tensor> NodeCall::run_subgraph(std::string_view name,
                                           std::span<const Tensor> arguments) {
  const Subgraph& subgraph = attribute<Subgraph>(name);
  return with_context([&] { return name; },
                      [&] { return pass_.run_subgraph(*subgraph, arguments); });
}

void NodeCall::spend(std::int64_t elements) { pass_.evaluator().spend(elements); }

const AttributeValue& NodeCall::read(std::string_view name) {
  const auto found = node_.attributes.find(name);
  if (found == node_.attributes.end()) refuse("its attribute \"", name, "\" is missing");
  attributes_read_.insert(found->first);
  return found->second;
}

std::int64_t NodeCall::integer_or(std::string_view name, std::int64_t fallback) {
  return has_attribute(name) ? attribute<std::int64_t>(name) : fallback;
}

double NodeCall::real_or(std::string_view name, float fallback) {
  return has_attribute(name) ? attribute<float>(name) : fallback;
}

Shape NodeCall::integers_or(std::string_view name, const Shape& fallback) {
  if (!has_attribute(name)) return fallback;
  check_length(std::ssize(attribute<Shape>(name)));
  return attribute<Shape>(name);
}

bool NodeCall::flag(std::string_view name, bool fallback) {
  const std::int64_t value = integer_or(name, fallback ? 1 : 0);
  if (value != 0 && value != 1)
    refuse("its attribute \"", name, "\" is ", value, ", expected 0 or 1");
  return value == 1;
}

std::string_view NodeCall::choice(std::string_view name,
                                  std::initializer_list<std::string_view> known) {
  if (!has_attribute(name)) return *known.begin();
  const std::string& given = attribute<std::string>(name);
  if (std::ranges::count(known, given) == 0)
    refuse("its attribute \"", name, "\" is ", excerpt(given), ", and Reel supports ",
           absl::StrJoin(known, ", "));
  return given;
}

std::int64_t NodeCall::axis(std::int64_t fallback) {
  return resolve_axis(type(), integer_or("axis", fallback), (*this)[0].rank());
}

std::optional<Shape> NodeCall::moved_list(std::string_view name, std::size_t i,
                                          std::int64_t since) {
  if (opset_ >= since) return has(i) ? std::optional(integers(i)) : std::nullopt;
  return has_attribute(name) ? std::optional(integers_or(name, {})) : std::nullopt;
}

Shape NodeCall::required_list(std::string_view name, std::size_t i, std::int64_t since) {
  if (std::optional<Shape> list = moved_list(name, i, since)) return *std::move(list);
  refuse("it has no \"", name, "\", which at opset ", opset_, " is an ",
         opset_ >= since ? "input" : "attribute");
}

void NodeCall::finish() const {
  for (const auto& [name, value] : node_.attributes) {
    if (!attributes_read_.contains(name))
      refuse("its attribute ", excerpt(name), " is not supported at opset ", opset_);
  }
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    if (has(i) && !is_read_[i]) refuse("its input ", i, " is not supported at opset ", opset_);
  }
}

}  // namespace reel::internal::onnx
