#include "reel/graph/plan/memory_planner.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "reel/core/base/fail.h"
#include "reel/core/tensor/shape.h"

namespace reel::internal {
namespace {

constexpr std::int64_t kLargestArena = std::int64_t{1} << 60;

// Best fit, in an arena that grows when no gap is large enough.
class Gaps {
 public:
  explicit Gaps(std::int64_t block_bytes) : block_bytes_(block_bytes) {}

  std::int64_t end() const { return end_; }

  std::int64_t take(std::int64_t bytes) {
    if (const auto fit = by_size_.lower_bound({bytes, 0}); fit != by_size_.end()) {
      const auto [size, offset] = *fit;
      remove(offset);
      if (size > bytes) add(offset + bytes, size - bytes);
      return offset;
    }
    std::int64_t offset = absorb_gap_before(end_);
    if (const std::int64_t left = block_bytes_ - offset % block_bytes_;
        left < bytes && left < block_bytes_) {
      add(offset, left);
      offset += left;
    }
    end_ = offset + bytes;
    return offset;
  }

  void give_back(std::int64_t offset, std::int64_t bytes) {
    std::int64_t stop = offset + bytes;
    if (stop % block_bytes_ != 0 && by_offset_.contains(stop)) stop += remove(stop);
    offset = absorb_gap_before(offset);
    add(offset, stop - offset);
  }

 private:
  void add(std::int64_t offset, std::int64_t size) {
    by_offset_[offset] = size;
    by_size_.emplace(size, offset);
  }

  std::int64_t remove(std::int64_t offset) {
    const std::int64_t size = by_offset_.extract(offset).mapped();
    by_size_.erase({size, offset});
    return size;
  }

  // Removes the gap that ends at `offset`, if there is one, and returns where it started.
  std::int64_t absorb_gap_before(std::int64_t offset) {
    auto gap = by_offset_.lower_bound(offset);
    if (gap == by_offset_.begin() || offset % block_bytes_ == 0) return offset;
    --gap;
    return gap->first + gap->second == offset ? offset - remove(gap->first) : offset;
  }

  std::int64_t block_bytes_;
  std::int64_t end_ = 0;
  std::map<std::int64_t, std::int64_t> by_offset_;
  std::set<std::pair<std::int64_t, std::int64_t>> by_size_;
};

}  // namespace

Arena plan_arena(std::span<const Lifetime> buffers, std::int64_t alignment,
                 std::int64_t block_bytes) {
  // At one moment, every buffer is placed before any is released.
  std::vector<std::tuple<int, bool, std::size_t>> events;
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    if (buffers[i].bytes == 0) continue;
    events.emplace_back(buffers[i].first, false, i);
    events.emplace_back(buffers[i].last, true, i);
  }
  std::ranges::sort(events);

  Gaps gaps(block_bytes);
  std::vector<std::int64_t> offsets(buffers.size());
  for (const auto& [moment, is_release, i] : events) {
    if (buffers[i].bytes > kLargestArena || gaps.end() > kLargestArena) {
      fail(ErrorKind::kOutOfMemory, "a plan needs more than ", kLargestArena, " bytes");
    }
    const std::int64_t bytes = divide_up(buffers[i].bytes, alignment) * alignment;
    if (is_release) {
      gaps.give_back(offsets[i], bytes);
    } else {
      offsets[i] = gaps.take(bytes);
    }
  }
  return {gaps.end(), std::move(offsets)};
}

}  // namespace reel::internal
