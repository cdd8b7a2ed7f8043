#include "reel/core/dispatch/history.h"

#include "reel/core/dispatch/no_grad.h"

namespace reel::internal {

Entry::Entry(const Op* op, const Attributes& attributes, std::span<const Tensor> inputs,
             std::span<const Tensor> results)
    : Origin(Kind::kEntry),
      op_(op),
      attributes_(attributes),
      inputs_(inputs.begin(), inputs.end()) {
  for (const Tensor& result : results) results_.push_back(TensorAccess::data(result));
}

void Entry::attach(const Op& op, const Attributes& attributes, std::span<const Tensor> inputs,
                   std::span<Tensor> results) {
  Entry* entry = nullptr;
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (!is_inexact(type_of(results[i]).dtype)) continue;
    const bool is_first = entry == nullptr;
    if (is_first) entry = new Entry(&op, attributes, inputs, results);
    TensorAccess::set_origin(results[i], is_first ? Ref<Origin>::adopt(entry) : Ref<Origin>(entry),
                             static_cast<int>(i));
  }
}

Tensor Entry::result(std::size_t i) const {
  // The reference count is the only part that changes.
  return TensorAccess::make(results_[i], Ref<Origin>(const_cast<Entry*>(this)),
                            static_cast<int>(i));
}

Tensors Entry::results() const {
  Tensors all;
  for (std::size_t i = 0; i < results_.size(); ++i) {
    const bool is_whole = !is_inexact(results_[i]->layout.dtype);
    all.push_back(is_whole ? without_history(result(i)) : result(i));
  }
  return all;
}

// Deleting an entry releases the entries behind it. They wait in a list, so that a long history
// is freed by this loop and not by recursion.
void Entry::destroy() noexcept {
  constinit thread_local Entry* waiting = nullptr;
  constinit thread_local bool looping = false;
  next_to_destroy_ = std::exchange(waiting, this);
  if (std::exchange(looping, true)) return;
  while (waiting != nullptr) delete std::exchange(waiting, waiting->next_to_destroy_);
  looping = false;
}

Tensor CustomEntry::attach(std::span<const Tensor> inputs, const Tensor& result,
                           Pullback pullback) {
  return TensorAccess::make(TensorAccess::data(result), Ref<Origin>::adopt(new CustomEntry(
                                                            inputs, result, std::move(pullback))));
}

}  // namespace reel::internal
