#include "reel/autograd/vmap.h"

#include <algorithm>

#include "reel/core/dispatch/batching.h"
#include "reel/core/dispatch/context.h"
#include "reel/core/dispatch/history.h"
#include "reel/core/ops/shaping.h"

namespace reel::internal {

Leaves map_over_examples(const FlatFunction& f, Leaves arguments, std::span<const std::size_t> ends,
                         const VmapOptions& options) {
  if (!options.in_axes.empty() && options.in_axes.size() != ends.size()) {
    fail(ErrorKind::kInvalidArgument, "vmap: in_axes has ", options.in_axes.size(),
         " entries, for ", ends.size(), " arguments");
  }
  std::vector<Tensor*> mapped;
  for (std::size_t i = 0; i < arguments.tensors.size(); ++i) {
    const auto argument = std::ranges::upper_bound(ends, i) - ends.begin();
    const auto axis =
        options.in_axes.empty() ? std::optional<std::int64_t>(0) : options.in_axes[argument];
    if (!axis) continue;
    Tensor& batch = arguments.tensors[i];
    batch = moveaxis(batch, resolve_axis("vmap", *axis, batch.shape().size()), 0);
    mapped.push_back(&batch);
    if (batch.size(0) != mapped[0]->size(0)) {
      fail(ErrorKind::kShape, "vmap: argument ", argument, " has ", batch.size(0),
           " examples, but an earlier one has ", mapped[0]->size(0));
    }
  }
  if (mapped.empty()) fail(ErrorKind::kInvalidArgument, "vmap: no tensor is mapped");

  const TransformScope transform;
  const BatchScope scope(mapped[0]->size(0));
  for (Tensor* batch : mapped) *batch = as_example(scope.level(), *batch);
  Leaves results = f(arguments);
  if (!results.variables.empty()) {
    fail(ErrorKind::kInvalidArgument,
         "vmap: Gradients hold one gradient to a Variable, not one to ",
         "an example; return a vector of its tensors");
  }
  for (Tensor& result : results.tensors) {
    const Tensor batch = as_batch(scope.level(), result);
    result = moveaxis(batch, 0, resolve_axis("vmap", options.out_axis, batch.shape().size()));
  }
  return results;
}

}  // namespace reel::internal
