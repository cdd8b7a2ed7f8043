#include "reel/core/dispatch/apply.h"

#include <algorithm>

#include "reel/core/dispatch/backend.h"
#include "reel/core/dispatch/batching.h"
#include "reel/core/dispatch/context.h"
#include "reel/core/dispatch/history.h"
#include "reel/core/dispatch/no_grad.h"
#include "reel/core/ir/primitives.h"

namespace reel::internal {
namespace {

// Half types are computed in f32, and each result is rounded once.
Tensors apply_widened(const Op& op, std::span<const Tensor> inputs, const Attributes& attributes,
                      const Types& types) {
  Tensors wide;
  for (const Tensor& input : inputs) wide.push_back(converted(input, wide_dtype(input.dtype())));
  Tensors results = apply_all(op, wide, attributes);
  for (std::size_t i = 0; i < results.size(); ++i)
    results[i] = converted(results[i], types[i].dtype);
  return results;
}

Tensor make_view(const Op& op, const Attributes& attributes, const TensorData& input,
                 const Shape& shape) {
  std::optional<Layout> layout = op.view(attributes, input.layout, shape);
  if (!layout) return make_view(op, attributes, data_of(dense_copy(input)), shape);
  return TensorAccess::make(make_ref<TensorData>(*std::move(layout), input.device, input.storage));
}

void run_kernel(const Backend& backend, const Op& op, const Attributes& attributes,
                std::span<const Tensor> inputs, const Types& types, Device device,
                Tensors& results) {
  Tensors copies;
  DataRefs sources;
  for (const Tensor& input : inputs) {
    sources.push_back(&data_of(input));
    if (!is_loop(op.kind) && !backend.accepts(op, sources.size() - 1, sources.back()->layout)) {
      copies.push_back(dense_copy(*sources.back()));
      sources.back() = &data_of(copies.back());
    }
  }
  DataRefs targets;
  for (const TensorType& type : types) {
    results.push_back(allocate_tensor(type, device));
    targets.push_back(&data_of(results.back()));
  }
  backend.run(op, attributes, sources, targets);
}

// Runs the op, or only notes it while tracing. Leaves `results` empty where there is no kernel.
void compute(const Op& op, std::span<const Tensor> inputs, const Attributes& attributes,
             const Types& types, Device device, Tensors& results) {
  Recorder* recorder = context.recorder;
  const bool tracing = recorder != nullptr && recorder->is_tracing();
  for (const Tensor& input : inputs) {
    if (!tracing && data_of(input).is_traced()) fail_escaped(op.name);
  }
  const Backend& backend = backend_for(device);
  if (op.kind != OpKind::kView && !backend.has_kernel(op)) return;

  if (tracing) {
    for (const TensorType& type : types) results.push_back(traced_tensor(type, device));
  } else if (op.kind == OpKind::kView) {
    results.push_back(make_view(op, attributes, data_of(inputs[0]), types[0].shape));
  } else {
    run_kernel(backend, op, attributes, inputs, types, device, results);
  }
  if (recorder != nullptr) recorder->record(op, attributes, inputs, results);
}

}  // namespace

Tensor traced_tensor(const TensorType& type, Device device) {
  return TensorAccess::make(make_ref<TensorData>(type, device, Ref<Storage>()));
}

Tensor apply(const Op& op, std::initializer_list<Argument> inputs, const Attributes& attributes,
             Device device) {
  // Counting references to them would be a fifth of a small op's time.
  struct Borrowed : Tensors {
    ~Borrowed() { std::ranges::for_each(*this, TensorAccess::disown); }
  } borrowed;
  borrowed.reserve(inputs.size());
  for (const Argument& input : inputs) borrowed.push_back(TensorAccess::borrow(*input.tensor));
  return std::move(apply_all(op, borrowed, attributes, device).front());
}

Tensors apply_all(const Op& op, std::span<const Tensor> inputs, const Attributes& attributes,
                  Device device) {
  TypeRefs input_types;
  bool any_half = false;
  bool any_complex = false;
  bool any_example = false;
  for (const Tensor& input : inputs) {
    const TensorData& data = data_of(input);
    input_types.push_back(&data.layout);
    if (input_types.size() > 1 && data.device != device) {
      fail(ErrorKind::kDevice, op.name, ": its tensors are on ", device, " and on ", data.device,
           "; move one with to()");
    }
    device = data.device;
    any_half |= is_half(data.layout.dtype);
    any_complex |= is_complex(data.layout.dtype);
    any_example |= static_cast<bool>(data.batch);
  }
  const Types types = op.result_types(attributes, input_types);

  const BatchLevel* level = any_example ? innermost_level(inputs, op.name) : nullptr;
  if (op.draws) level = context.level;

  Tensors results;
  if ((any_half || any_complex) && !op.takes_any_dtype()) {
    results = any_half ? apply_widened(op, inputs, attributes, types)
                       : complex_rule(op)(op, attributes, inputs);
    return results;
  }
  if (level != nullptr) {
    results = apply_batched({op, attributes, *level, inputs, types});
  } else {
    compute(op, inputs, attributes, types, device, results);
  }

  if (results.empty()) {
    if (op.decompose == nullptr)
      fail(ErrorKind::kDevice, op.name, ": ", device,
           " has no kernel for it; move its tensors with to()");
    results = op.decompose(attributes, inputs);
  } else if (std::ranges::any_of(inputs, has_history) && !op.stops_gradient &&
             context.keeps_history) {
    Entry::attach(op, attributes, inputs, results);
  }
  return results;
}

}  // namespace reel::internal
