#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "reel/core/io/safetensors.h"
#include "reel/core/variable.h"
#include "reel/training/parallel/process_group.h"

// What ranks do together. Every rank must make the same calls, in the same order.
namespace reel::internal {

// One rank's part in work that all share.
struct Part {
  int rank = 0;
  int size = 1;

  // The first of its rows, and how many it has.
  std::pair<std::int64_t, std::int64_t> of(std::int64_t rows) const {
    const std::int64_t spare = rows % size;
    return {rank * (rows / size) + std::min<std::int64_t>(rank, spare),
            rows / size + (rank < spare ? 1 : 0)};
  }

  // So that ranks draw different numbers. Rank 0 keeps the seed, and with it one process's draws.
  std::uint64_t seed_from(std::uint64_t seed) const { return seed + rank * 0x9E3779B97F4A7C15; }

  bool operator==(const Part&) const = default;
};

// These trust that every rank gives the same type, or the same length.
Tensor sum_over(const ProcessGroup& group, const Tensor& x);
std::vector<double> sum_over(const ProcessGroup& group, const std::vector<double>& numbers);
bool holds_anywhere(const ProcessGroup& group, bool condition);

// Rank 0's. The last two may be of any size.
Tensor first_ranks(const ProcessGroup& group, const Tensor& x);
std::string first_ranks(const ProcessGroup& group, std::string text);
TensorFile first_ranks(const ProcessGroup& group, const TensorFile& contents);

// Throws on every rank, in the name of `caller`, unless they all state the same facts.
void require_agreement(const ProcessGroup& group, std::string_view caller,
                       const std::vector<std::string>& facts);

// Gives them rank 0's values, once their names and types are seen to agree.
void synchronize(const ProcessGroup& group, std::string_view caller,
                 const std::vector<NamedVariable>& variables);

}  // namespace reel::internal
