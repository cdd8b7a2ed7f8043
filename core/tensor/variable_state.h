#pragma once

#include <string>
#include <vector>

#include "reel/core/tensor/origin.h"
#include "reel/core/tensor/tensor_data.h"
#include "reel/core/tensor/variable.h"

namespace reel::internal {

struct VariableState final : Origin {
  VariableState() : Origin(Kind::kVariable) {}
  ~VariableState() override { follow(nullptr); }
  VariableState(const VariableState&) = delete;
  VariableState& operator=(const VariableState&) = delete;

  Ref<HandleState> duplicate() override;

  // From now on, converting `leader` converts this Variable too, though never to a half type.
  void follow(VariableState* leader);

  // Always dense.
  const Ref<TensorData>& value() const { return value_; }
  void hold(Ref<TensorData> data) {
    value_ = std::move(data);
    ++version_;
  }

  // Makes sure that no tensor can see the value's storage, so that a plan may write to it.
  void prepare_to_write() {
    if (!value_->is_unshared() || !value_->storage->is_unshared() || value_->storage->is_borrowed())
      value_ = TensorAccess::data(dense_copy(*value_));
    ++version_;
  }

  // A count that grows whenever the value may have changed.
  std::uint64_t version() const { return version_; }

  Shape shape;  // Outlives any one value, so that it can be returned by reference.
  bool trainable = false;
  bool may_be_unsaved = false;  // Whether `load_state` takes a state that lacks it.
  // Whether it is a StoredWeight's, which a checkpoint leaves out for as long as it is frozen.
  bool is_stored = false;
  std::string name;
  Ref<VariableState> leader_state;
  std::vector<VariableState*> followers;

 private:
  Ref<TensorData> value_;
  std::uint64_t version_ = 0;
};

// A frozen Variable that keeps the storage of `value`, even if that is borrowed or mapped.
Variable variable_viewing(const Tensor& value);

}  // namespace reel::internal
