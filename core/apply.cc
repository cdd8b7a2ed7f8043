#include "reel/core/apply.h"

#include <algorithm>

#include "reel/core/backend.h"
#include "reel/core/history.h"
#include "reel/core/no_grad.h"
#include "reel/core/recorder.h"

namespace reel::internal {
namespace {

std::optional<DType> dtype_without_kernel(const Backend& backend, const Op& op,
                                          const TypeRefs& inputs, const Types& results) {
  if (op.kind == OpKind::kView) return std::nullopt;
  for (const TensorType* input : inputs) {
    if (!backend.has_kernel(op, input->dtype)) return input->dtype;
  }
  for (const TensorType& result : results) {
    if (!backend.has_kernel(op, result.dtype)) return result.dtype;
  }
  return std::nullopt;
}

Tensor make_view(const Op& op, const Attributes& attributes, const TensorData& input,
                 const Shape& shape) {
  std::optional<Layout> layout = op.view(attributes, input.layout, shape);
  if (!layout) return make_view(op, attributes, data_of(dense_copy(input)), shape);
  return TensorAccess::make(make_ref<TensorData>(*std::move(layout), input.device, input.storage));
}

Tensors run_kernel(const Backend& backend, const Op& op, const Attributes& attributes,
                   std::span<const Tensor> inputs, const Types& types, Device device) {
  Tensors copies;
  DataRefs sources;
  for (const Tensor& input : inputs) {
    sources.push_back(&data_of(input));
    if (!backend.accepts(op, sources.size() - 1, sources.back()->layout)) {
      copies.push_back(dense_copy(*sources.back()));
      sources.back() = &data_of(copies.back());
    }
  }
  Tensors results;
  DataRefs targets;
  for (const TensorType& type : types) {
    results.push_back(allocate_tensor(type, device));
    targets.push_back(&data_of(results.back()));
  }
  backend.run(op, attributes, sources, targets);
  return results;
}

}  // namespace

Tensor traced_tensor(const TensorType& type, Device device) {
  return TensorAccess::make(make_ref<TensorData>(Layout::dense(type), device, Ref<Storage>()));
}

Tensors apply_all(const Op& op, std::span<const Tensor> inputs, const Attributes& attributes,
                  Device device) {
  Recorder* recorder = active_recorder();
  const bool tracing = recorder != nullptr && recorder->is_tracing();

  TypeRefs input_types;
  for (const Tensor& input : inputs) {
    const TensorData& data = data_of(input);
    if (data.is_traced() && !tracing) fail_escaped(op.name);
    input_types.push_back(&data.layout);
    device = data.device;
  }
  const Types types = op.result_types(attributes, input_types);

  const Backend& backend = backend_for(device);
  if (const auto dtype = dtype_without_kernel(backend, op, input_types, types)) {
    if (op.decompose != nullptr) return op.decompose(attributes, inputs);
    fail(ErrorKind::kDevice, op.name, ": device ", device, " has no kernel for ", *dtype);
  }

  Tensors results;
  if (tracing) {
    for (const TensorType& type : types) results.push_back(traced_tensor(type, device));
  } else if (op.kind == OpKind::kView) {
    results.push_back(make_view(op, attributes, data_of(inputs[0]), types[0].shape));
  } else {
    results = run_kernel(backend, op, attributes, inputs, types, device);
  }

  if (recorder != nullptr) recorder->record(op, attributes, inputs, results);
  if (std::ranges::any_of(inputs, has_history) && !op.stops_gradient && GradMode::enabled()) {
    Entry::attach(op, attributes, inputs, results);
  }
  return results;
}

}  // namespace reel::internal
