#include "reel/autograd/checkpoint.h"

#include <algorithm>
#include <tuple>

#include <absl/container/flat_hash_map.h>

#include "reel/autograd/path.h"
#include "reel/core/dispatch/apply.h"
#include "reel/core/dispatch/bodies.h"
#include "reel/core/ir/primitives.h"

namespace reel::internal {
namespace {

// Whether an op made it since `first_epoch`. A hand-written derivative has no op to repeat.
bool is_repeatable(const Origin& origin, std::uint64_t first_epoch) {
  return origin.kind() == Origin::Kind::kEntry && origin.epoch() >= first_epoch &&
         static_cast<const Entry&>(origin).op() != nullptr;
}

// The repeatable history of `results` as a body, which has its ops without the values that they
// made. What they read from anywhere else is added to `operands`.
Body body_of_history(std::span<const Tensor> results, std::uint64_t first_epoch,
                     Tensors& operands) {
  Path path(results, [&](const Origin& origin) { return !is_repeatable(origin, first_epoch); });
  DerivedBody derived;
  Tensors arguments;
  absl::flat_hash_map<const Origin*, Tensors> made;
  absl::flat_hash_map<std::tuple<const Origin*, int, const TensorData*>, Tensor> given;
  const auto twins_of = [&](std::span<const Tensor> tensors) {
    Tensors twins;
    for (const Tensor& x : tensors) {
      if (const auto maker = made.find(origin_of(x)); maker != made.end()) {
        twins.push_back(maker->second[TensorAccess::output(x)]);
        continue;
      }
      Tensor& argument = given[{origin_of(x), TensorAccess::output(x), &data_of(x)}];
      if (!argument.defined()) {
        arguments.push_back(argument = derived.argument(type_of(x), x.device()));
        operands.push_back(x);
      }
      twins.push_back(argument);
    }
    return twins;
  };
  for (const Path::Stop& stop : path.stops()) {
    if (stop.is_target) continue;
    const Entry& entry = stop.entry();
    Tensors twins = apply_all(*entry.op(), twins_of(entry.inputs()), entry.attributes());
    made[stop.origin] = std::move(twins);
  }
  const Tensors outputs = twins_of(results);
  return derived.finish(arguments, outputs);
}

}  // namespace

Leaves call_without_keeping(const std::function<Leaves()>& call) {
  const std::uint64_t epoch = Origin::start_epoch();
  Leaves leaves = call();
  if (!context.keeps_history) return leaves;

  // An op runs on one device, so each has a checkpoint of its own.
  std::vector<Tensor*> waiting;
  for (Tensor& x : leaves.tensors) {
    if (has_history(x) && is_repeatable(*origin_of(x), epoch)) waiting.push_back(&x);
  }
  while (!waiting.empty()) {
    const Device device = waiting.back()->device();
    const auto places = std::ranges::stable_partition(
        waiting, [&](const Tensor* x) { return x->device() != device; });
    Tensors results;
    for (const Tensor* place : places) results.push_back(*place);
    Tensors operands;
    const Attributes attributes = {body_of_history(results, epoch, operands)};
    if (context.recorder != nullptr) {
      results = apply_all(kCheckpoint, operands, attributes);
    } else {
      Entry::attach(kCheckpoint, attributes, operands, results);
    }
    for (std::size_t i = 0; i < results.size(); ++i) *places[i] = results[i];
    waiting.erase(places.begin(), places.end());
  }
  return leaves;
}

}  // namespace reel::internal
