#include "reel/core/dispatch/apply.h"

#include <algorithm>

#include "reel/core/dispatch/backend.h"
#include "reel/core/dispatch/batching.h"
#include "reel/core/dispatch/context.h"
#include "reel/core/dispatch/history.h"
#include "reel/core/dispatch/no_grad.h"
#include "reel/core/dispatch/transfer.h"
#include "reel/core/ir/primitives.h"

namespace reel::internal {
namespace {

// Half types are computed in f32, and each result is rounded once. A product's second operand,
// which is where a weight goes, is the last to be widened, since a device may read it as it is.
Tensors apply_widened(const Op& op, std::span<const Tensor> inputs, const Attributes& attributes) {
  Tensors wide;
  TypeRefs types;
  for (const Tensor& input : inputs) {
    const bool waits = &op == &kMatmul && wide.size() == 1 && is_half(inputs[0].dtype());
    wide.push_back(waits ? input : converted(input, wide_dtype(input.dtype())));
    types.push_back(&type_of(input));
  }
  Tensors results = apply_all(op, wide, attributes);
  Tensor* result = results.data();
  for (const TensorType& type : op.result_types(attributes, types)) {
    *result = converted(*result, type.dtype);
    ++result;
  }
  return results;
}

// Under mixed precision, an op made of f32 products runs in the half type and gives f32 back.
Tensors apply_narrowed(const Op& op, std::span<const Tensor> inputs, const Attributes& attributes) {
  const DType half = context.product_dtype;
  const PrecisionScope plain(DType::kF32);
  if (!inputs[0].is<float>()) return apply_all(op, inputs, attributes);
  Tensors narrow;
  for (const Tensor& input : inputs)
    narrow.push_back(input.is<float>() ? converted(input, half) : input);
  Tensors results = apply_all(op, narrow, attributes);
  for (Tensor& result : results) result = converted(result, DType::kF32);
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

// Runs the op, or only notes it while tracing. Leaves `results` empty where the ops of its simpler
// form should be seen in its place.
void compute(const Call& call, std::span<const Tensor> inputs, const Types& types, Device device,
             Tensors& results) {
  const Op& op = call.op;
  Recorder* recorder = context.recorder;
  if (is_tracing()) {
    if (context.legalizes && !runs_in_plans(call, device)) return;
    for (const TensorType& type : types) results.push_back(traced_tensor(type, device));
  } else if (std::ranges::any_of(inputs, [](const Tensor& x) { return data_of(x).is_traced(); })) {
    fail_escaped(op.name);
  } else if (op.kind == OpKind::kView) {
    results.push_back(make_view(op, call.attributes, data_of(inputs[0]), types[0].shape));
  } else if (&op == &kTo) {
    results.push_back(copy_to_device(inputs[0], device));
  } else if (const Backend& backend = backend_for(device); backend.supports(call, device)) {
    run_kernel(backend, op, call.attributes, inputs, types, device, results);
  } else if (recorder != nullptr || op.stays_whole || &op == &kCheckpoint) {
    // A Tape holds the op as it was written, and a checkpoint keeps none of its body's values.
    const RecorderScope unrecorded(nullptr);
    const HistoryScope without(false);
    for (const Tensor& result : apply_simpler(op, inputs, call.attributes))
      results.push_back(alias_of(data_of(result)));
  }
  if (recorder != nullptr)
    recorder->record(op, call.attributes, inputs, results, !context.records_no_grad);
  if (context.watcher != nullptr && !results.empty() && !is_tracing()) [[unlikely]]
    context.watcher->after_op(op, inputs, results);
}

}  // namespace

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
  if (op.terms != nullptr && context.product_dtype != DType::kF32) [[unlikely]]
    return apply_narrowed(op, inputs, attributes);
  TypeRefs input_types;
  bool any_example = false;
  for (const Tensor& input : inputs) {
    const TensorData& data = data_of(input);
    input_types.push_back(&data.layout);
    if (input_types.size() > 1 && data.device != device) {
      fail(ErrorKind::kDevice, op.name, ": its tensors are on ", device, " and on ", data.device,
           "; move one with to()");
    }
    device = data.device;
    any_example |= static_cast<bool>(data.batch);
  }
  if (&op == &kTo) device = destination_of(attributes);
  const Types types = op.result_types(attributes, input_types);

  const BatchLevel* level = any_example ? innermost_level(inputs, op.name) : nullptr;

  Tensors results;
  if (level != nullptr) {
    results = apply_batched({op, attributes, *level, inputs, types});
  } else {
    compute({op, attributes, input_types}, inputs, types, device, results);
  }
  if (results.empty()) {
    results = apply_simpler(op, inputs, attributes);
  } else if (std::ranges::any_of(inputs, has_history) && !op.stops_gradient &&
             context.keeps_history) {
    Entry::attach(op, attributes, inputs, results);
    for (Tensor& result : results) {
      if (level != nullptr && !varies_over(*level, result)) result = without_history(result);
    }
  }
  return results;
}

bool runs_in_plans(const Call& call, Device device) {
  if (call.op.is_control) return &call.op != &kCheckpoint;
  return call.op.kind == OpKind::kView || &call.op == &kTo ||
         backend_for(device).supports(call, device);
}

bool needs_other_dtypes(const Op& op, std::span<const Tensor> inputs) {
  TypeRefs types;
  for (const Tensor& input : inputs) types.push_back(&type_of(input));
  return Call{op, {}, types}.needs_other_dtypes();
}

Tensors apply_simpler(const Op& op, std::span<const Tensor> inputs, const Attributes& attributes) {
  // A plan decomposes an op long after any such scope has ended, and eager code has to agree.
  const PrecisionScope plain(DType::kF32);
  if (needs_other_dtypes(op, inputs)) {
    const bool has_half = std::ranges::any_of(inputs, is_half, &Tensor::dtype);
    return has_half ? apply_widened(op, inputs, attributes)
                    : complex_rule(op)(op, attributes, inputs);
  }
  if (op.decompose == nullptr) {
    fail(ErrorKind::kDevice, op.name, ": ", inputs[0].device(),
         " has no kernel for it; move its tensors with to()");
  }
  return op.decompose(attributes, inputs);
}

}  // namespace reel::internal
