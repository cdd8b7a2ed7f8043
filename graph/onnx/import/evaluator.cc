#include "reel/graph/onnx/import/evaluator.h"

#include <set>

#include "reel/core/base/files/file.h"
#include "reel/core/base/files/json.h"
#include "reel/core/dispatch/context.h"
#include "reel/graph/onnx/import/uses.h"

namespace reel::internal::onnx {
namespace {

// All the shape arithmetic of one model may read and write this many elements.
constexpr std::int64_t kBudget = 1 << 22;

// Whether running the step takes the values of its input `i`, and those have to be worked out.
bool needs_input(const Evaluator::Step& step, std::size_t i) {
  return step.inputs[i].defined() && data_of(step.inputs[i]).is_traced() &&
         !reads_only_the_type(*step.node, i);
}

}  // namespace

void Evaluator::describe(const Tensor& traced, const std::string& name, const Tensor& value) {
  traced_[&data_of(traced)] = {.tensor = traced, .value = value, .source = name};
}

void Evaluator::add(Step step) {
  bool follows_from_shapes = step.dear_op == nullptr;
  for (std::size_t i = 0; i < step.inputs.size(); ++i)
    follows_from_shapes &= !needs_input(step, i) || is_static(step.inputs[i]);
  // An output that is known already is one that the node has only passed on.
  for (const Tensor& output : step.outputs) {
    if (output.defined() && data_of(output).is_traced())
      traced_.try_emplace(&data_of(output),
                          Traced{output, {}, static_cast<int>(steps_.size()), follows_from_shapes});
  }
  steps_.push_back(std::move(step));
}

bool Evaluator::is_static(const Tensor& tensor) const {
  const auto found = traced_.find(&data_of(tensor));
  return !data_of(tensor).is_traced() || (found != traced_.end() && found->second.is_static);
}

// The steps that have yet to run, in order.
std::vector<int> Evaluator::steps_to(const Tensor& goal) {
  std::set<int> steps;
  TensorMap sources;
  for (std::vector<Tensor> wanted = {goal}; !wanted.empty();) {
    const auto found = traced_.find(&data_of(wanted.back()));
    wanted.pop_back();
    if (found == traced_.end())
      refuse("a shape or a setting differs from one turn of a loop to the next");
    const auto& [tensor, value, index, is_static, source] = found->second;
    if (index < 0 && !value.defined()) {
      refuse("a shape or a setting depends on the values of the input ", excerpt(source),
             ", so the model loads only with an example of it");
    }
    if (index < 0) sources[source] = value;
    if (value.defined() || !steps.insert(index).second) continue;

    const Step& step = steps_[index];
    if (step.dear_op != nullptr)
      refuse("a shape or a setting depends on a ", step.dear_op->name,
             ", which Reel does not run as it loads");
    for (std::size_t i = 0; i < step.inputs.size(); ++i) {
      if (needs_input(step, i)) wanted.push_back(step.inputs[i]);
    }
  }
  fixed_.merge(sources);
  return {steps.begin(), steps.end()};
}

void Evaluator::spend(std::int64_t elements) {
  if (elements > kBudget - spent_) refuse("working out shapes takes over ", kBudget, " elements");
  spent_ += elements;
}

Tensor Evaluator::evaluate(const Tensor& tensor) {
  spend(tensor.size());
  if (!data_of(tensor).is_traced()) return tensor;
  const RecorderScope untraced(nullptr);
  for (const int index : steps_to(tensor)) {
    const Step& step = steps_[index];
    spend(step.elements);
    std::vector<Tensor> inputs = step.inputs;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (needs_input(step, i)) inputs[i] = traced_.at(&data_of(inputs[i])).value;
    }
    const std::vector<Tensor> results = run_(*step.node, std::move(inputs));
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (results[i].defined() && data_of(step.outputs[i]).is_traced())
        traced_.at(&data_of(step.outputs[i])).value = results[i];
    }
  }
  return traced_.at(&data_of(tensor)).value;
}

}  // namespace reel::internal::onnx
