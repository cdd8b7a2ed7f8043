#include "reel/autograd/nan_check.h"

#include <algorithm>
#include <string>

#include <absl/container/flat_hash_map.h>

#include "reel/core/dispatch/context.h"
#include "reel/core/dispatch/history.h"
#include "reel/core/ir/primitives.h"
#include "reel/core/ops.h"
#include "reel/core/ops/composite.h"
#include "reel/core/tensor/variable_state.h"

namespace reel {

using namespace internal;

namespace {

// Keeps the ops that inspect a tensor from being recorded, inspected or blamed on a layer.
struct Unwatched {
  ScopedValue<ValueWatcher*> watcher{context.watcher, nullptr};
  ScopedValue<const std::string*> layer{running_layer, nullptr};
  RecorderScope recorder{nullptr};
  HistoryScope history{false};
};

bool has_nan(const Tensor& x) {
  return is_inexact(x.dtype()) && !data_of(x).is_traced() && any(isnan(x)).item<bool>();
}

// Such as "f32[3] from -1 to inf".
std::string summary_of(const Tensor& x) {
  if (x.size() == 0 || !is_floating(x.dtype())) return to_text(type_of(x));
  const Tensor numbers = x.to(Device::cpu());
  if (x.size() == 1) return to_text(type_of(x), " of ", read_number(numbers));
  return to_text(type_of(x), " from ", read_number(min(where(isnan(numbers), kInfinity, numbers))),
                 " to ", read_number(max(where(isnan(numbers), -kInfinity, numbers))));
}

// Whether a NaN of input `i` can be what made one of `result`.
bool passes_nan(const Op& op, std::span<const Tensor> inputs, std::size_t i, const Tensor& result) {
  if (!has_nan(inputs[i])) return false;
  if (op.kind != OpKind::kElementwise) return true;
  Tensor reaches = isnan(inputs[i]) & isnan(result);
  if (&op == &kWhere) reaches = reaches & (i == 1 ? inputs[0] : !inputs[0]);
  return any(reaches).item<bool>();
}

}  // namespace

class NanCheck::Watcher final : ValueWatcher, StateObserver {
 private:
  // Views and aliases of a tensor share its storage, and so its cause.
  struct Cause {
    Ref<Storage> storage;
    std::string text;
  };

  void after_op(const Op& op, std::span<const Tensor> inputs,
                std::span<const Tensor> results) override {
    const std::string layer = in_layer(running_layer);
    layers_[&data_of(results[0])] = layer;
    if (op.kind == OpKind::kView) return;
    const Unwatched unwatched;
    for (const Tensor& result : results) {
      if (cause_of(result) == nullptr && has_nan(result))
        note(result, find_cause(op, inputs, result, layer));
    }
  }

  void on_use(const Variable& variable) override {
    if (context.watcher != this || is_tracing()) return;
    const Unwatched unwatched;
    const Tensor value = TensorAccess::make(state_of(variable).value());
    if (cause_of(value) == nullptr && has_nan(value))
      note(value, to_text("Variable \"", variable.name(), "\" held it already"));
  }

  void before_escape(const Tensor& tensor, std::string_view role) override {
    if (is_tracing()) return;
    const Unwatched unwatched;
    if (!has_nan(tensor)) return;
    const std::string* cause = cause_of(tensor);
    fail(ErrorKind::kNan, "NanCheck: ", role,
         " has a NaN: ", cause != nullptr ? *cause : "it came from outside, as data does");
  }

  std::string find_cause(const Op& op, std::span<const Tensor> inputs, const Tensor& result,
                         const std::string& layer) const {
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (!passes_nan(op, inputs, i, result)) continue;
      if (const std::string* earlier = cause_of(inputs[i])) return *earlier;
      return to_text("it came from outside, as data does, in the ", type_of(inputs[i]), " that ",
                     place_of(op, layer), " was given");
    }
    std::string text = place_of(op, layer) + " made it";
    for (std::size_t i = 0; i < inputs.size(); ++i)
      text += (i == 0 ? " of " : " and ") + summary_of(inputs[i]);
    return text;
  }

  std::string place_of(const Op& op, const std::string& layer) const {
    const Entry* entry = context.differentiated;
    if (entry == nullptr) return to_text('`', op.name, '`', layer);
    const auto found = layers_.find(&data_of(entry->result()));
    return to_text('`', op.name, "` in the gradient of `",
                   entry->op() != nullptr ? entry->op()->name : "custom_vjp", '`',
                   found != layers_.end() ? found->second : "");
  }

  const std::string* cause_of(const Tensor& tensor) const {
    const auto found = causes_.find(data_of(tensor).storage.get());
    return found != causes_.end() ? &found->second.text : nullptr;
  }

  void note(const Tensor& tensor, std::string text) {
    absl::erase_if(causes_, [](const auto& cause) { return cause.second.storage->is_unshared(); });
    const Ref<Storage>& storage = data_of(tensor).storage;
    causes_.emplace(storage.get(), Cause{storage, std::move(text)});
  }

  absl::flat_hash_map<const Storage*, Cause> causes_;
  // The layer in which each result was made. The pool reuses addresses, which bounds the size.
  absl::flat_hash_map<const TensorData*, std::string> layers_;
  ScopedValue<ValueWatcher*> watching_{context.watcher, this};
};

NanCheck::NanCheck() : watcher_(std::make_unique<Watcher>()) {}

NanCheck::~NanCheck() = default;

}  // namespace reel
