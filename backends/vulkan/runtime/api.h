#pragma once

#define VK_NO_PROTOTYPES
#include <cstdint>
#include <vector>

#include <vulkan/vulkan_core.h>

// The Vulkan loader, opened at run time so that a program starts where there is none.
namespace reel::internal::vulkan {

// clang-format off
#define REEL_VULKAN_FUNCTIONS(F)                                                                  \
  F(AllocateCommandBuffers) F(BeginCommandBuffer) F(CmdBindPipeline) F(CmdCopyBuffer)             \
  F(CmdDispatch) F(CmdExecuteCommands) F(CmdFillBuffer) F(CmdPipelineBarrier) F(CmdPushConstants) \
  F(CmdUpdateBuffer) F(CreateCommandPool) F(CreateComputePipelines) F(CreateDevice)               \
  F(CreateFence) F(CreatePipelineCache) F(CreatePipelineLayout) F(CreateShaderModule)             \
  F(DestroyCommandPool) F(DestroyPipelineCache) F(DestroyShaderModule) F(EndCommandBuffer)        \
  F(EnumeratePhysicalDevices) F(GetBufferDeviceAddress) F(GetDeviceProcAddr) F(GetDeviceQueue)    \
  F(GetInstanceProcAddr) F(GetPhysicalDeviceFeatures2) F(GetPhysicalDeviceMemoryProperties)       \
  F(GetPhysicalDeviceProperties) F(GetPhysicalDeviceProperties2)                                  \
  F(GetPhysicalDeviceQueueFamilyProperties) F(GetPipelineCacheData) F(QueueSubmit)                \
  F(ResetCommandPool) F(ResetFences) F(WaitForFences) F(CreateQueryPool) F(DestroyQueryPool)      \
  F(CmdResetQueryPool) F(CmdWriteTimestamp) F(GetQueryPoolResults) F(GetFenceStatus)              \
  F(EnumerateDeviceExtensionProperties) F(GetPhysicalDeviceMemoryProperties2)                     \
  F(GetPhysicalDeviceCooperativeMatrixPropertiesKHR)
// clang-format on

struct Functions {
#define REEL_DECLARE(name) PFN_vk##name name;
  REEL_VULKAN_FUNCTIONS(REEL_DECLARE)
#undef REEL_DECLARE
};

// Filled by `instance()`.
extern Functions vk;

// Made on first use, and kept. Throws kDevice if there is no loader or no driver.
VkInstance instance();

// A driver's threads do not survive a fork, so a child would wait for ever. This throws in one.
void check_not_forked();

// Throws kDevice, naming the action and the result, if that is a failure.
void check(VkResult result, const char* action);

// What a function that is first asked for a count gives. Each entry starts as `blank`.
template <typename T, typename Function>
std::vector<T> list_of(Function function, const T& blank = {}) {
  std::uint32_t count = 0;
  function(&count, nullptr);
  std::vector<T> list(count, blank);
  function(&count, list.data());
  list.resize(count);
  return list;
}

}  // namespace reel::internal::vulkan
