#include "reel/backends/vulkan/runtime/timestamps.h"

#include "reel/core/base/fail.h"
#include "reel/core/base/map_each.h"

namespace reel::internal::vulkan {

Timestamps::Timestamps(Gpu& gpu, std::size_t count) : gpu_(gpu) {
  if (gpu.adapter.timestamp_bits == 0)
    fail(ErrorKind::kDevice, "Profiler: ", gpu.adapter.info.name, " has no timestamp queries");
  const VkQueryPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                   .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                   .queryCount = static_cast<std::uint32_t>(count)};
  check(vk.CreateQueryPool(gpu.device, &info, nullptr, &pool_), "make timestamp queries");
}

Timestamps::~Timestamps() {
  try {
    gpu_.stream.finish();
    vk.DestroyQueryPool(gpu_.device, pool_, nullptr);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a closed device is left alone.
  }
}

void Timestamps::stamp() {
  VkCommandBuffer commands = gpu_.stream.commands();
  vk.CmdResetQueryPool(commands, pool_, stamped_, 1);
  vk.CmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, pool_, stamped_++);
}

std::vector<double> Timestamps::read() {
  gpu_.stream.finish();
  std::vector<std::uint64_t> ticks(stamped_);
  check(vk.GetQueryPoolResults(gpu_.device, pool_, 0, stamped_, ticks.size() * sizeof ticks[0],
                               ticks.data(), sizeof ticks[0],
                               VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
        "read timestamps");
  // The counter wraps at its own width.
  const std::uint64_t mask = ~std::uint64_t{0} >> (64 - gpu_.adapter.timestamp_bits);
  return map_each(ticks, [&](std::uint64_t tick) {
    return static_cast<double>((tick - ticks[0]) & mask) * gpu_.adapter.nanoseconds_per_tick * 1e-9;
  });
}

}  // namespace reel::internal::vulkan
