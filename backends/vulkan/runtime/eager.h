#pragma once

#include <memory>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "reel/backends/vulkan/runtime/memory.h"
#include "reel/backends/vulkan/runtime/pipelines.h"
#include "reel/core/dispatch/backend.h"

namespace reel::internal::vulkan {

class Gpu;

// Launches with their pipelines, which go into the stream one by one. It needs the device's lock.
class EagerKernel {
 public:
  EagerKernel(Gpu& gpu, LaunchList list);

  // It takes a place for each buffer but its scratch. Those from `first_result` on are written.
  void enqueue(std::span<const Place> operands, std::size_t first_result);

 private:
  void enqueue(Launch& launch, std::span<const Dispatch> dispatches, std::span<const Place> places);

  Gpu& gpu_;
  std::vector<Launch> launches_;
  std::vector<SmallVector<Dispatch, 1>> dispatches_;  // Of each launch.
  std::vector<std::int64_t> scratch_bytes_;
};

// Runs eager ops. An op finds its kernel by its attributes and its operands' layouts, so GLSL is
// written only for a call of a new kind.
class EagerKernels {
 public:
  explicit EagerKernels(Gpu& gpu) : gpu_(gpu) {}

  // It takes the device's lock itself.
  void run(const Op& op, const Attributes& attributes, const DataRefs& inputs,
           const DataRefs& results);

  std::size_t size() const { return known_.size(); }

 private:
  Gpu& gpu_;
  absl::flat_hash_map<std::string, std::unique_ptr<EagerKernel>> known_;
};

}  // namespace reel::internal::vulkan
