#pragma once

#include <cstdint>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "reel/core/ir/recorder.h"
#include "reel/graph/graph_data.h"

namespace reel::internal {

struct FlagValue {
  Flag flag;
  bool value;
};

// Makes a graph of what it sees, for a Tape and for tracing alike.
class GraphBuilder : public Recorder {
 public:
  enum class Mode : std::uint8_t { kEager, kTracing };

  explicit GraphBuilder(Mode mode) : mode_(mode) {}

  bool is_tracing() const override { return mode_ == Mode::kTracing; }
  void record(const Op& op, const Attributes& attributes, std::span<const Tensor> inputs,
              std::span<const Tensor> results) override;
  Tensor read(const Variable& variable) override;
  void assign(const Variable& variable, const Tensor& value) override;
  bool read(const Flag& flag) override;
  void assign(const Flag& flag, bool value) override;
  Tensor draw(const Generator* generator, Device device) override;

  // A traced tensor, to be passed to `finish` as an input.
  Tensor placeholder(const TensorType& type, Device device);

  bool has_seen(const Tensor& tensor) const { return values_.contains(&data_of(tensor)); }

  // All that has been seen so far, and the value in it of a tensor that has.
  const GraphData& recorded() const { return graph_; }
  ValueId id_of(const Tensor& tensor) const { return values_.at(&data_of(tensor)); }

  // The pruned graph from `inputs` to `outputs`. Any other tensor that was not made here is a
  // constant.
  GraphData finish(std::span<const Tensor> inputs, std::span<const Tensor> outputs);

  // The flags that were read before being set, and the last value of each that was set.
  const std::vector<FlagValue>& flags_read() const { return flags_read_; }
  const std::vector<FlagValue>& flags_set() const { return flags_set_; }

 protected:
  // A tensor that has not been seen before becomes a constant.
  ValueId value_of(const Tensor& tensor, std::string_view user);

 private:
  ValueId define(const Tensor& tensor);
  VariableSlot& slot_of(const Variable& variable);

  Mode mode_;
  GraphData graph_;
  std::vector<Tensor> tensors_;  // One to a value. Keeping them keeps their addresses distinct.
  absl::flat_hash_map<const TensorData*, ValueId> values_;
  absl::flat_hash_map<const VariableState*, std::size_t> slots_;
  std::vector<FlagValue> flags_read_;
  std::vector<FlagValue> flags_set_;
};

}  // namespace reel::internal
