#include "reel/autograd/linearity.h"

#include <algorithm>

#include "reel/core/dispatch/batching.h"
#include "reel/core/dispatch/context.h"
#include "reel/core/ops.h"
#include "reel/core/ops/composite.h"
#include "reel/core/tensor/variable_state.h"

namespace reel::internal {
namespace {

// Inside a vmap, recorders see the ops on whole batches.
Tensor whole_batch(const Tensor& x) {
  const Ref<Examples>& batch = data_of(x).batch;
  return batch ? whole_batch(batch->values) : x;
}

}  // namespace

LinearityWatch::LinearityWatch(std::span<const Tensor> arguments) {
  for (const Tensor& x : arguments) {
    if (is_inexact(x.dtype())) remember(x, Kind::kDependent);
  }
}

void LinearityWatch::remember(const Tensor& x, Kind kind) {
  known_.insert_or_assign(&data_of(x), Known{without_history(x), kind});
}

LinearityWatch::Kind LinearityWatch::kind_of(const Tensor& x) const {
  const auto found = known_.find(&data_of(whole_batch(x)));
  return found != known_.end() ? found->second.kind : Kind::kConstant;
}

bool LinearityWatch::depends(const Tensor& x) const {
  return x.defined() && kind_of(x) >= Kind::kDependent;
}

bool LinearityWatch::has_offset(const Tensor& x) const {
  return x.defined() && (kind_of(x) == Kind::kOffset || is_nonzero_constant(x));
}

bool LinearityWatch::is_nonzero_constant(const Tensor& x) const {
  if (!is_inexact(x.dtype()) || depends(x) || x.size() == 0) return false;
  const Tensor values = without_history(whole_batch(x));
  if (data_of(values).is_traced()) return kind_of(x) != Kind::kZero;
  const RecorderScope unrecorded(nullptr);
  return any(values).item<bool>();
}

LinearityWatch::Kind LinearityWatch::kind_of_result(const Op& op, const Attributes& attributes,
                                                    std::span<const Tensor> inputs) const {
  if (&op == &kScalar) return attributes.number(0).real() == 0 ? Kind::kZero : Kind::kConstant;
  if (&op == &kWhere && &data_of(inputs[1]) == &data_of(inputs[2])) return kind_of(inputs[1]);

  Kind greatest = Kind::kConstant;
  for (const Tensor& input : inputs) greatest = std::max(greatest, kind_of(input));
  const bool is_sum = op.linearity == Linearity::kJoint;
  if (greatest == Kind::kConstant) {
    // Any other op is trusted to keep a zero, as products and the gradients of fused ops do.
    const auto is_zero = [&](const Tensor& x) { return kind_of(x) == Kind::kZero; };
    const auto adds_nothing = [&](const Tensor& x) { return is_zero(x) || !is_inexact(x.dtype()); };
    const bool stays_zero = std::ranges::any_of(inputs, is_zero) &&
                            (!is_sum || std::ranges::all_of(inputs, adds_nothing));
    return stays_zero ? Kind::kZero : Kind::kConstant;
  }
  const auto is_offset = [&](const Tensor& x) { return is_nonzero_constant(x); };
  return op.stops_gradient || (is_sum && std::ranges::any_of(inputs, is_offset)) ? Kind::kOffset
                                                                                 : greatest;
}

void LinearityWatch::record(const Op& op, const Attributes& attributes,
                            std::span<const Tensor> inputs, std::span<const Tensor> results,
                            bool passes_gradient) {
  if (const Kind kind = kind_of_result(op, attributes, inputs); kind != Kind::kConstant) {
    for (const Tensor& result : results) remember(result, kind);
  }
  if (outer_ != nullptr) outer_->record(op, attributes, inputs, results, passes_gradient);
}

bool LinearityWatch::is_tracing() const { return outer_ != nullptr && outer_->is_tracing(); }

Tensor LinearityWatch::read(const Variable& variable) {
  return outer_ != nullptr ? outer_->read(variable)
                           : TensorAccess::make(state_of(variable).value());
}

void LinearityWatch::assign(const Variable& variable, const Tensor& value) {
  if (outer_ != nullptr) outer_->assign(variable, value);
}

bool LinearityWatch::read(const Flag& flag) {
  return outer_ != nullptr ? outer_->read(flag) : flag.current();
}

void LinearityWatch::assign(const Flag& flag, bool value) {
  if (outer_ != nullptr) outer_->assign(flag, value);
}

Tensor LinearityWatch::draw(const Generator* generator, Device device) {
  return outer_ != nullptr ? outer_->draw(generator, device) : take_position(generator, device);
}

void LinearityWatch::note_read(const Tensor& tensor, std::string_view reader) {
  if (outer_ != nullptr) outer_->note_read(tensor, reader);
}

void LinearityWatch::note_new_variable(const Tensor& value) {
  if (outer_ != nullptr) outer_->note_new_variable(value);
}

}  // namespace reel::internal
