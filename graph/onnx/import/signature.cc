#include "reel/graph/onnx/import/signature.h"

#include <algorithm>
#include <set>

#include <absl/container/flat_hash_set.h>
#include <absl/strings/ascii.h>

#include "reel/core/base/files/file.h"
#include "reel/core/base/files/json.h"
#include "reel/core/base/map_each.h"
#include "reel/graph/dimensions.h"
#include "reel/graph/limits.h"

namespace reel::internal::onnx {
namespace {

bool is_fixed(const Extent& extent) { return extent.size >= 0; }
bool may_be_equal(const Extent& a, const Extent& b) {
  return !is_fixed(a) || !is_fixed(b) || a == b;
}

// A word for each text. An extent that has none is the batch, or is named for its place.
class DimensionNames {
 public:
  const std::string& of(std::string text, const std::string& input, std::size_t axis) {
    if (std::ranges::none_of(text, absl::ascii_isalpha))
      text = axis == 0 ? "batch" : to_text(input, '_', axis);
    std::string& name = by_text_[text];
    if (!name.empty()) return name;
    std::ranges::replace_if(text, std::not_fn(absl::ascii_isalnum), '_');
    name = is_dimension_name(text) ? text : "d" + text;
    while (!all_.insert(name).second) name += to_text('_', all_.size());
    return name;
  }

  const std::set<std::string>& all() const { return all_; }

 private:
  std::map<std::string, std::string> by_text_;
  std::set<std::string> all_;
};

std::vector<Extent> fixed_extents(const Shape& shape) { return {shape.begin(), shape.end()}; }

// The declared shape, with a name for each extent that is not fixed.
std::vector<Extent> named_shape(const Declaration& input, const Tensor& example,
                                DimensionNames& names) {
  if (!input.shape && !example.defined())
    refuse("it has no shape, so the model loads only with an example of it");
  std::vector<Extent> shape = input.shape ? *input.shape : fixed_extents(example.shape());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (!is_fixed(shape[axis])) shape[axis] = names.of(shape[axis].name, input.name, axis);
  }
  return shape;
}

// Gives `shape` the example's extents, and notes the sizes that its dimensions then have.
void fit_to_example(std::vector<Extent>& shape, const Tensor& example, Sizes& sizes) {
  const std::vector<Extent> given = fixed_extents(example.shape());
  if (!std::ranges::equal(shape, given, may_be_equal))
    refuse("it is given with shape ", shape_text(given), ", expected ", shape_text(shape));
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (!is_fixed(shape[axis])) sizes.emplace(shape[axis].name, given[axis].size);
  }
  shape = given;
}

void check_options(const OnnxOptions& options, const std::vector<TensorSpec>& inputs,
                   const std::set<std::string>& dimensions) {
  for (const auto& [name, size] : options.sizes) {
    if (!dimensions.contains(name))
      refuse("it has no symbolic dimension ", excerpt(name), "; it has ", json_text(dimensions));
    if (size < 0) refuse("the size given to \"", name, "\" is ", size);
  }
  for (const auto& [name, example] : options.examples) {
    if (std::ranges::count(inputs, name, &TensorSpec::name) == 0)
      refuse("it has no input ", excerpt(name), "; it has ",
             json_text(map_each(inputs, &TensorSpec::name)));
  }
}

}  // namespace

std::vector<TensorSpec> input_specs(const Model& model, const OnnxOptions& options) {
  // Old files list their weights among the inputs too.
  absl::flat_hash_set<std::string_view> weights;
  for (const Initializer& initializer : model.initializers) weights.insert(initializer.name);
  std::vector<TensorSpec> specs;
  DimensionNames dimensions;
  Sizes sizes = options.sizes;
  for (const Declaration& input : model.inputs) {
    if (weights.contains(input.name)) continue;
    const Tensor example =
        options.examples.contains(input.name) ? options.examples.at(input.name) : Tensor();
    with_context([&] { return "input " + excerpt(input.name); },
                 [&] {
                   std::vector<Extent> shape = named_shape(input, example, dimensions);
                   if (example.defined()) fit_to_example(shape, example, sizes);
                   check_size({input.dtype, map_each(shape, [](const Extent& e) {
                                 return is_fixed(e) ? e.size : 1;
                               })});
                   specs.push_back({input.name, shape, input.dtype, Device::cpu()});
                 });
  }
  check_options(options, specs, dimensions.all());
  return with_sizes(specs, sizes);
}

void check_outputs(const Model& model, const std::vector<TensorSpec>& outputs) {
  const bool has_batch = std::ranges::any_of(model.inputs, [](const Declaration& input) {
    return !input.shape || !std::ranges::all_of(*input.shape, is_fixed);
  });
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const TensorSpec& found = outputs[i];
    std::vector<Extent> shape = model.outputs[i].shape.value_or(found.shape);
    // Exporters leave the example's batch here unless they are told otherwise.
    if (has_batch && !shape.empty() && is_fixed(shape[0])) shape[0] = "batch";
    // A Squeeze with no axes takes a batch of 1 with it.
    if (has_batch && shape.size() == found.shape.size() + 1) shape.erase(shape.begin());
    if (model.outputs[i].dtype != found.dtype ||
        !std::ranges::equal(shape, found.shape, may_be_equal)) {
      refuse("output ", excerpt(found.name), ": it is declared as ", model.outputs[i].dtype,
             shape_text(shape), ", but the nodes give ", found.dtype, shape_text(found.shape));
    }
  }
}

}  // namespace reel::internal::onnx
