#pragma once

#include <cstdint>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "reel/core/ir/function.h"
#include "reel/core/ir/recorder.h"

namespace reel::internal {

struct FlagValue {
  Flag flag;
  bool value;
};

// Makes a Function of what it sees, for a Tape, for `compile` and for the body of an op alike.
class Builder : public Recorder {
 public:
  enum class Mode : std::uint8_t { kEager, kTracing };

  explicit Builder(Mode mode) : mode_(mode) {}

  bool is_tracing() const override { return mode_ == Mode::kTracing; }
  void record(const Op& op, const Attributes& attributes, std::span<const Tensor> inputs,
              std::span<const Tensor> results, bool passes_gradient) override;
  Tensor read(const Variable& variable) override;
  void assign(const Variable& variable, const Tensor& value) override;
  bool read(const Flag& flag) override;
  void assign(const Flag& flag, bool value) override;
  Tensor draw(const Generator* generator, Device device) override;

  // A traced tensor, to be passed to `finish` as an input.
  Tensor placeholder(const TensorType& type, Device device);

  bool has_seen(const Tensor& tensor) const { return values_.contains(&data_of(tensor)); }

  // All that has been seen so far, and the value in it of a tensor that has.
  const Function& recorded() const { return function_; }
  const Tensor& tensor_of(ValueId value) const { return tensors_[value]; }
  ValueId id_of(const Tensor& tensor) const { return values_.at(&data_of(tensor)); }

  // The value of any tensor. One that was not made here is captured.
  ValueId value_of(const Tensor& tensor, std::string_view user);
  ValueIds values_of(std::span<const Tensor> tensors, std::string_view user);

  // The pruned Function from `inputs` to `outputs`, with the Variables and the draws that it saw.
  Function finish(std::span<const Tensor> inputs, std::span<const Tensor> outputs);

  // The flags that were read before being set, and the last value of each that was set.
  const std::vector<FlagValue>& flags_read() const { return flags_read_; }
  const std::vector<FlagValue>& flags_set() const { return flags_set_; }

 protected:
  // Gives a tensor from outside a value. Here it becomes a constant.
  virtual ValueId capture(const Tensor& tensor, std::string_view user);

  // Gives each Variable the value that it started with, as if nothing had been assigned.
  void forget_assignments();

 private:
  // What reading a Variable gives, and the assignment that it reflects.
  struct Visible {
    ValueId value;
    ValueId assigned = kNoValue;
  };

  ValueId define(const Tensor& tensor);
  // A tensor of its own with the elements of `data`, or with their type while tracing.
  Tensor twin_of(const TensorData& data) const;
  ValueId add_view(const Op& op, const ValueIds& inputs);
  std::size_t slot_of(const Variable& variable);

  Mode mode_;
  Function function_;
  std::vector<Tensor> tensors_;  // One to a value. Keeping them keeps their addresses distinct.
  absl::flat_hash_map<const TensorData*, ValueId> values_;
  absl::flat_hash_map<const VariableState*, std::size_t> slots_;
  std::vector<Visible> visible_;  // One to a slot.
  std::vector<FlagValue> flags_read_;
  std::vector<FlagValue> flags_set_;
};

}  // namespace reel::internal
