#pragma once

#include <cstdint>

#include "reel/core/base/handle.h"
#include "reel/core/tensor/tensor_type.h"

namespace reel::internal {

// Where a tensor with history came from. The tensors that point here are all that keeps it alive.
class Origin : public HandleState {
 public:
  enum class Kind : std::uint8_t {
    kEntry,     // An op.
    kVariable,  // A trainable Variable.
    kCompiled,  // A compiled call, which keeps nothing that a gradient could be made from.
    kMapped,    // An argument of vmap, whose history is that of the whole batch.
    kCarried,   // An argument of a loop's body, which stands for a value of any turn.
  };

  explicit Origin(Kind kind);
  Kind kind() const { return kind_; }

  // When an op or a compiled call made it, and 0 for the other kinds. An origin cannot lead to one
  // of a later epoch, so a search for that may stop here.
  std::uint64_t epoch() const { return epoch_; }
  static std::uint64_t start_epoch();  // Returns the new one.

  static const Ref<Origin>& mapped();

  // History never changes, so clones share it.
  Ref<HandleState> duplicate() override { return Ref<HandleState>(this); }

 private:
  Kind kind_;
  std::uint64_t epoch_;
};

// The origin of a tensor that had history where it entered or left a compiled function.
struct CompiledOrigin final : Origin {
  enum class Side : std::uint8_t { kArguments, kResults };

  CompiledOrigin(Side edge, std::size_t position, TensorType tensor_type)
      : Origin(Kind::kCompiled), side(edge), index(position), type(std::move(tensor_type)) {}

  Side side;
  std::size_t index;  // Among the tensors of that side.
  TensorType type;
};

// The origin of an argument of a loop's body.
struct CarriedOrigin final : Origin {
  CarriedOrigin() : Origin(Kind::kCarried) {}

  // Whether a `backward` in the body has come here, and so taken the argument for a constant.
  mutable bool has_stopped_backward = false;
};

}  // namespace reel::internal
