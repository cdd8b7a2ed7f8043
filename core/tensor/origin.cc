#include "reel/core/tensor/origin.h"

#include <atomic>

namespace reel::internal {
namespace {

constinit std::atomic<std::uint64_t> current_epoch = 0;

}  // namespace

Origin::Origin(Kind kind)
    : kind_(kind),
      epoch_(kind == Kind::kEntry || kind == Kind::kCompiled
                 ? current_epoch.load(std::memory_order_relaxed)
                 : 0) {}

std::uint64_t Origin::start_epoch() {
  return current_epoch.fetch_add(1, std::memory_order_relaxed) + 1;
}

const Ref<Origin>& Origin::mapped() {
  static const Ref<Origin> origin = make_ref<Origin>(Kind::kMapped);
  return origin;
}

}  // namespace reel::internal
