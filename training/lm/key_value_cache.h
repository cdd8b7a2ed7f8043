#pragma once

#include <cstdint>
#include <vector>

#include "reel/core/tensor/variable.h"
#include "reel/training/lm/config.h"

namespace reel::lm {

// The keys and values of the tokens that a model has read, in f32. In a compiled function, adding
// to it and attending to it cost what is filled, whatever its room. Copies share it.
class KeyValueCache {
 public:
  // Each is `[batch, key heads, room, depth]`.
  struct Layer {
    Variable keys;
    Variable values;
  };

  // An empty one, for `batch` sequences of up to `room` tokens.
  KeyValueCache(const Config& config, std::int64_t room, std::int64_t batch = 1,
                Device device = default_device());

  // A copy of its contents with more room.
  KeyValueCache grown(std::int64_t new_room) const;

  std::int64_t room() const { return layers_[0].keys.size(2); }
  const std::vector<Layer>& layers() const { return layers_; }
  // How many tokens it holds, as an i32. Assign it a smaller number to forget the latest.
  const Variable& length() const { return length_; }

 private:
  std::vector<Layer> layers_;
  Variable length_;
};

}  // namespace reel::lm
