#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "reel/backends/vulkan/codegen/features.h"
#include "reel/graph/plan/plan.h"

// What kernels make of steps. Nothing in this folder touches Vulkan itself.
namespace reel::internal::vulkan {

struct Access {
  int buffer;
  std::size_t word;  // Where its address goes in the record.
  bool writes;       // Otherwise it reads.
};

// One run of a shader. The source depends on ops, dtypes and the form of its loops. Every size,
// stride and address is in the record, so launches of one source can share a dispatch.
struct Launch {
  // The record starts with the number of its first workgroup in the dispatch, and with whether it
  // does nothing while a bad index waits to be raised.
  enum : std::uint8_t { kFirstGroup, kIsGuarded, kHeaderWords };

  std::string source;
  std::vector<std::uint32_t> record = std::vector<std::uint32_t>(kHeaderWords);
  std::vector<Access> accesses;
  std::int64_t groups = 0;
  bool can_fail = false;
  int step = 0;  // Of its plan.
};

inline void write_address(std::uint32_t* words, std::uint64_t address) {
  std::memcpy(words, &address, sizeof address);
}

// Launches that are right in the order given.
struct LaunchList {
  // Scratch buffers are numbered after the `buffers` that there are.
  LaunchList(Device target, const Features& its_features, int buffers)
      : device(target), features(its_features), first_scratch(buffers) {}

  Operand scratch(const TensorType& type) {
    scratch_bytes.push_back(type.bytes());
    return {first_scratch + static_cast<int>(scratch_bytes.size()) - 1, Layout::dense(type)};
  }

  Device device;
  const Features& features;
  int first_scratch;
  std::vector<std::int64_t> scratch_bytes;
  std::vector<Launch> launches;
  // Buffers that are never made, each with what it would be a dense copy of.
  absl::flat_hash_map<int, Operand> deferred;
  const Op* op = nullptr;  // The one being worked on, for errors.
};

}  // namespace reel::internal::vulkan
