#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "reel/backends/vulkan/codegen/features.h"
#include "reel/graph/plan/plan.h"

// What kernels make of steps. Nothing in this folder touches Vulkan itself.
namespace reel::internal::vulkan {

// A buffer that starts at a multiple of this many bytes can be read four elements at a time.
inline constexpr std::int64_t kQuadAlignment = 16;

// How many axes of a shape a shader can report, with a matrix that has no answer.
inline constexpr std::int64_t kMostFaultAxes = 8;

struct Access {
  int buffer;
  bool writes;  // Otherwise it reads.
  // Where its address goes in the record, and how many bytes into the buffer that points.
  std::size_t word = 0;
  std::int64_t offset = 0;
  std::int64_t end = 0;  // Of the bytes that it may touch.
};

// One run of a shader. The source depends on ops, dtypes and the form of its loops. Every size,
// stride and address is in the record, so launches of one source can share a dispatch.
struct Launch {
  // The record starts with the number of its first workgroup in the dispatch, with whether it does
  // nothing while a bad index waits to be raised, and with the address where one is reported.
  enum : std::uint8_t { kFirstGroup, kIsGuarded, kFaultAddress, kHeaderWords = kFaultAddress + 2 };

  std::string source;
  std::vector<std::uint32_t> record = std::vector<std::uint32_t>(kHeaderWords);
  std::vector<Access> accesses;
  std::int64_t groups = 0;
  // An estimate of its time, as the f32 operations that a device could do in as long.
  double work = 0;
  bool can_fail = false;
  SmallVector<int, 2> steps;  // Of its plan: its own, and then the loops that it runs too.
};

inline void write_address(std::uint32_t* words, std::uint64_t address) {
  std::memcpy(words, &address, sizeof address);
}

struct LaunchList;

// What a kernel may ask of the device while it chooses its method.
class Trials {
 public:
  virtual ~Trials() = default;

  // Whether the driver compiles the shaders of these launches.
  virtual bool compiles(const LaunchList& list) = 0;

  // The fastest of `count` methods, whose launches `make` gives. The answer is kept under `key`.
  virtual std::size_t fastest(const std::string& key, std::size_t count,
                              absl::FunctionRef<LaunchList(std::size_t)> make) = 0;
};

// Launches that are right in the order given.
struct LaunchList {
  // `its_aligned` says of each buffer whether it starts at a multiple of kQuadAlignment. Scratch
  // buffers do, and are numbered after those. Without trials, kernels take their first choice.
  LaunchList(Device target, const Features& its_features, std::span<const bool> its_aligned,
             Trials* its_trials = nullptr)
      : device(target), features(its_features), aligned(its_aligned), trials(its_trials) {}

  Operand scratch(const TensorType& type) {
    scratch_bytes.push_back(type.bytes());
    return {static_cast<int>(aligned.size() + scratch_bytes.size()) - 1, Layout::dense(type)};
  }

  // Whether the first element of `operand` may start a vector load of four.
  bool starts_quad(const Operand& operand) const {
    return operand.layout.offset % 4 == 0 &&
           (operand.buffer >= std::ssize(aligned) || aligned[operand.buffer]);
  }

  // An empty list that can refer to the same buffers.
  LaunchList trial() const {
    LaunchList list(device, features, aligned);
    list.scratch_bytes.resize(scratch_bytes.size());
    list.op = op;
    return list;
  }

  Device device;
  const Features& features;
  std::span<const bool> aligned;
  Trials* trials;
  std::vector<std::int64_t> scratch_bytes;
  std::vector<Launch> launches;
  const Op* op = nullptr;  // The one being worked on, for errors.
};

}  // namespace reel::internal::vulkan
