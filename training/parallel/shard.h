#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "reel/core/tensor/generator.h"
#include "reel/training/parallel/process_group.h"

namespace reel::internal {

// One rank's part in work that all share.
struct Shard {
  Shard() = default;
  explicit Shard(const ProcessGroup& group) : rank(group.rank()), size(group.size()) {}

  // The first of its rows, and how many it has.
  std::pair<std::int64_t, std::int64_t> of(std::int64_t rows) const {
    const std::int64_t spare = rows % size;
    return {rank * (rows / size) + std::min<std::int64_t>(rank, spare),
            rows / size + (rank < spare ? 1 : 0)};
  }

  bool operator==(const Shard&) const = default;

  int rank = 0;
  int size = 1;
};

// While it lives, the thread's Generator makes draws that are the shard's own. Those of rank 0 are
// the seed's, as in a process alone.
class ShardDraws {
 public:
  ShardDraws(const Shard& shard, std::uint64_t seed, std::uint64_t position) {
    generator_.reset(seed + shard.rank * 0x9E3779B97F4A7C15, position);
  }
  ~ShardDraws() { generator_.reset(seed_, position_); }
  ShardDraws(const ShardDraws&) = delete;
  ShardDraws& operator=(const ShardDraws&) = delete;

 private:
  const Generator& generator_ = default_generator();
  std::uint64_t seed_ = generator_.seed();
  std::uint64_t position_ = generator_.position();
};

}  // namespace reel::internal
