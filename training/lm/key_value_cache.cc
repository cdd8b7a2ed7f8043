#include "reel/training/lm/key_value_cache.h"

#include "reel/core/base/fail.h"
#include "reel/core/ops.h"

namespace reel::lm {

KeyValueCache::KeyValueCache(const Config& config, std::int64_t room, std::int64_t batch,
                             Device device)
    : length_(scalar(0, device), {.trainable = false, .name = "cache.length"}) {
  internal::check_sizes(config);
  if (room < 1 || room > config.most_positions()) {
    internal::fail(ErrorKind::kInvalidArgument, "KeyValueCache: the room is ", room,
                   ", expected 1 to ", config.most_positions());
  }
  const auto empty = [&](const char* name) {
    const Shape shape = {batch, config.key_value_heads, room, config.head_depth};
    return Variable(zeros(shape, DType::kF32, device), {.trainable = false, .name = name});
  };
  for (std::int64_t i = 0; i < config.layers; ++i)
    layers_.push_back({empty("cache.keys"), empty("cache.values")});
}

KeyValueCache KeyValueCache::grown(std::int64_t new_room) const {
  if (new_room < room())
    internal::fail(ErrorKind::kInvalidArgument, "KeyValueCache: a room of ", room(),
                   " cannot grow to ", new_room);
  const auto with_room = [&](const Variable& old) {
    const Shape more = {old.size(0), old.size(1), new_room - room(), old.size(3)};
    return Variable(concat({old, zeros(more, old.dtype(), old.device())}, 2),
                    {.trainable = false, .name = old.name()});
  };
  KeyValueCache larger = *this;
  for (Layer& layer : larger.layers_) layer = {with_room(layer.keys), with_room(layer.values)};
  larger.length_ = length_.clone();
  return larger;
}

}  // namespace reel::lm
