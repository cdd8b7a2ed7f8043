#pragma once

#include <cstdint>
#include <vector>

#include "reel/core/tensor/dtype.h"

namespace reel::internal::vulkan {

// One product that a subgroup makes with cooperative matrices, from halves into f32.
struct MatrixShape {
  DType dtype;
  int rows;
  int columns;
  int depth;
};

// Which methods of a kernel are timed on the device, so that the fastest can be kept.
enum class Tuning : std::uint8_t { kOff, kSameBits, kAny };

// What differs from device to device. The defaults are the least that Vulkan allows.
struct Features {
  bool f64 = false;
  bool i64 = false;
  bool narrow_stores = false;  // Of 8 and 16 bits. Without them, part of a word is set by atomics.
  bool subgroups = false;      // Full ones of `subgroup_size`, with shuffles.
  bool f16_matrices = false;   // Cooperative ones, in the `matrix_shapes`.
  bool bf16_matrices = false;
  bool keeps_nan_f32 = false;
  bool keeps_nan_f64 = false;
  // Whether a shader can ask for subnormal f16 numbers to be kept, and whether it must then ask the
  // same for f64.
  bool keeps_tiny_f16 = false;
  bool ties_f16_to_f64 = false;
  std::vector<MatrixShape> matrix_shapes;

  int subgroup_size = 1;
  int most_threads = 128;             // To a workgroup.
  int shared_bytes = 16 << 10;        // To a workgroup.
  std::uint32_t most_groups = 65535;  // To a dispatch.
  std::int64_t largest_allocation = std::int64_t{1} << 30;
  // How far past an address a shader may index. A driver may work out that distance in 32 bits.
  std::int64_t near_bytes = std::int64_t{1} << 31;

  // A software driver takes longer to compile a large unrolled loop than that saves.
  bool is_software = false;
  // SwiftShader's compiler takes gigabytes for a long shader that has barriers.
  bool needs_short_shaders = false;
  // Its multiprocessors or compute units, each of which runs workgroups of its own.
  int cores = 1;
  // The most work that one submission may hold, so that the system does not take it for a hang.
  double submission_work = 0;
  Tuning tuning = Tuning::kOff;
};

}  // namespace reel::internal::vulkan
