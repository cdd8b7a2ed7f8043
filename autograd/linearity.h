#pragma once

#include <cstdint>
#include <span>

#include "absl/container/flat_hash_map.h"
#include "reel/core/dispatch/context.h"

namespace reel::internal {

// Follows, through every op that its thread applies while it lives, what is made from the
// arguments of a map that should be linear. History cannot tell: it ends at a comparison, and says
// nothing of constants. Any recorder that was active sees all that it would have.
class LinearityWatch final : public Recorder {
 public:
  explicit LinearityWatch(std::span<const Tensor> arguments);

  // Whether the values of `x` were made from those of the arguments, by any ops.
  bool depends(const Tensor& x) const;

  // Whether `x` has a term that the arguments' derivatives do not reach.
  bool has_offset(const Tensor& x) const;

  bool is_tracing() const override;
  void record(const Op& op, const Attributes& attributes, std::span<const Tensor> inputs,
              std::span<const Tensor> results, bool passes_gradient) override;
  Tensor read(const Variable& variable) override;
  void assign(const Variable& variable, const Tensor& value) override;
  bool read(const Flag& flag) override;
  void assign(const Flag& flag, bool value) override;
  Tensor draw(const Generator* generator, Device device) override;
  void note_read(const Tensor& tensor, std::string_view reader) override;
  void note_new_variable(const Tensor& value) override;

 private:
  // In rising order, so that a result is at least the greatest of its inputs.
  enum class Kind : std::uint8_t { kZero, kConstant, kDependent, kOffset };

  struct Known {
    Tensor tensor;  // Kept, so that its address stays its own.
    Kind kind;
  };

  Kind kind_of(const Tensor& x) const;
  Kind kind_of_result(const Op& op, const Attributes& attributes,
                      std::span<const Tensor> inputs) const;
  bool is_nonzero_constant(const Tensor& x) const;
  void remember(const Tensor& x, Kind kind);

  Recorder* outer_ = context.recorder;
  absl::flat_hash_map<const TensorData*, Known> known_;
  RecorderScope scope_{this};
};

}  // namespace reel::internal
