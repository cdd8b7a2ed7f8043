#include "reel/backends/vulkan/runtime/adapters.h"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <span>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "reel/core/base/fail.h"

namespace reel::internal::vulkan {
namespace {

// Vulkan's feature structures, chained.
struct FeatureChain {
  VkPhysicalDeviceVulkan12Features v12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  VkPhysicalDeviceVulkan11Features v11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES, &v12};
  VkPhysicalDeviceFeatures2 v10{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &v11};
};

constexpr std::pair<const char*, bool Features::*> kFeatureNames[] = {
    {"f64", &Features::f64},
    {"i64", &Features::i64},
    {"narrow_stores", &Features::narrow_stores},
    {"subgroups", &Features::subgroups},
    {"nan_f32", &Features::keeps_nan_f32},
    {"nan_f64", &Features::keeps_nan_f64}};

// Tests, and users with a faulty driver, make a device seem to have less than it does.
void lower(Features& features) {
  const char* list = std::getenv("REEL_VULKAN_WITHOUT");
  for (const std::string_view name :
       absl::StrSplit(list != nullptr ? list : "", ',', absl::SkipEmpty())) {
    const auto* known =
        std::ranges::find_if(kFeatureNames, [&](const auto& row) { return row.first == name; });
    if (known != std::end(kFeatureNames)) {
      features.*known->second = false;
    } else if (name == "long_dispatches") {
      features.most_groups = 7;
    } else {
      fail(ErrorKind::kInvalidArgument, "REEL_VULKAN_WITHOUT: there is no feature ", name);
    }
  }
}

DeviceInfo::Type type_of(VkPhysicalDeviceType type) {
  if (type == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU) return DeviceInfo::Type::kDiscrete;
  if (type == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU) return DeviceInfo::Type::kIntegrated;
  return type == VK_PHYSICAL_DEVICE_TYPE_CPU ? DeviceInfo::Type::kSoftware
                                             : DeviceInfo::Type::kOther;
}

std::int64_t usable_memory(VkPhysicalDevice handle) {
  VkPhysicalDeviceMemoryProperties memory;
  vk.GetPhysicalDeviceMemoryProperties(handle, &memory);
  VkDeviceSize largest = 0;
  for (const VkMemoryHeap& heap : std::span(memory.memoryHeaps, memory.memoryHeapCount)) {
    if ((heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) != 0) largest = std::max(largest, heap.size);
  }
  if (const char* limit = std::getenv("REEL_VULKAN_MEMORY_MIB")) {
    std::uint32_t mebibytes = 0;
    if (!absl::SimpleAtoi(limit, &mebibytes) || mebibytes == 0)
      fail(ErrorKind::kInvalidArgument, "REEL_VULKAN_MEMORY_MIB is \"", limit,
           "\", expected a positive number");
    largest = std::min(largest, VkDeviceSize{mebibytes} << 20);
  }
  return static_cast<std::int64_t>(largest);
}

std::optional<Adapter> describe(VkPhysicalDevice handle) {
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): the driver fills it in.
  VkPhysicalDeviceVulkan12Properties v12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES};
  VkPhysicalDeviceVulkan11Properties v11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES,
                                         &v12};
  VkPhysicalDeviceProperties2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &v11};
  const VkPhysicalDeviceProperties& v10 = all.properties;
  vk.GetPhysicalDeviceProperties(handle, &all.properties);
  if (v10.apiVersion < VK_API_VERSION_1_2) return {};
  vk.GetPhysicalDeviceProperties2(handle, &all);
  FeatureChain has;
  vk.GetPhysicalDeviceFeatures2(handle, &has.v10);
  const auto families = list_of<VkQueueFamilyProperties>(
      [&](auto... list) { vk.GetPhysicalDeviceQueueFamilyProperties(handle, list...); });
  const auto family = std::ranges::find_if(
      families, [](const auto& each) { return (each.queueFlags & VK_QUEUE_COMPUTE_BIT) != 0; });
  if (has.v12.bufferDeviceAddress == VK_FALSE || family == families.end()) return {};

  Features features{
      .f64 = has.v10.features.shaderFloat64 == VK_TRUE,
      .i64 = has.v10.features.shaderInt64 == VK_TRUE,
      .narrow_stores =
          has.v12.storageBuffer8BitAccess == VK_TRUE && has.v11.storageBuffer16BitAccess == VK_TRUE,
      .subgroups = (v11.subgroupSupportedStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0 &&
                   (v11.subgroupSupportedOperations & VK_SUBGROUP_FEATURE_ARITHMETIC_BIT) != 0,
      .keeps_nan_f32 = v12.shaderSignedZeroInfNanPreserveFloat32 == VK_TRUE,
      .keeps_nan_f64 = v12.shaderSignedZeroInfNanPreserveFloat64 == VK_TRUE,
      .most_groups = v10.limits.maxComputeWorkGroupCount[0],
      .largest_allocation =
          static_cast<std::int64_t>(std::min(v11.maxMemoryAllocationSize, VkDeviceSize{1} << 62))};
  lower(features);
  DeviceInfo info{.name = v10.deviceName,
                  .type = type_of(v10.deviceType),
                  .memory_bytes = usable_memory(handle)};
  for (const auto& [name, member] : kFeatureNames) {
    if (features.*member) info.features.emplace_back(name);
  }
  return Adapter{handle,
                 info,
                 features,
                 static_cast<std::uint32_t>(family - families.begin()),
                 to_text(v10.vendorID, ' ', v10.deviceID, ' ', v10.driverVersion, ' ',
                         absl::StrJoin(v10.pipelineCacheUUID, ".")),
                 family->timestampValidBits,
                 v10.limits.timestampPeriod};
}

std::vector<Adapter> find_adapters() {
  VkInstance loader = instance();
  const auto handles = list_of<VkPhysicalDevice>(
      [&](auto... list) { check(vk.EnumeratePhysicalDevices(loader, list...), "find a device"); });
  std::vector<Adapter> found;
  for (VkPhysicalDevice handle : handles) {
    if (auto adapter = describe(handle)) found.push_back(*std::move(adapter));
  }
  if (found.empty()) {
    fail(ErrorKind::kDevice, "vulkan: none of the ", handles.size(),
         " devices has Vulkan 1.2 with bufferDeviceAddress");
  }
  std::ranges::stable_sort(found, {}, [](const Adapter& adapter) { return adapter.info.type; });
  for (int i = 0; i < std::ssize(found); ++i) found[i].info.device = Device::vulkan(i);
  return found;
}

}  // namespace

const std::vector<Adapter>& adapters() {
  static const std::vector<Adapter>& all = *new std::vector(find_adapters());
  return all;
}

VkDevice open_device(const Adapter& adapter) {
  FeatureChain wanted;
  wanted.v10.features.shaderFloat64 = adapter.features.f64;
  wanted.v10.features.shaderInt64 = adapter.features.i64;
  wanted.v11.storageBuffer16BitAccess = adapter.features.narrow_stores;
  wanted.v12.storageBuffer8BitAccess = adapter.features.narrow_stores;
  wanted.v12.bufferDeviceAddress = VK_TRUE;
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = adapter.queue_family,
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority};
  const VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                .pNext = &wanted.v10,
                                .queueCreateInfoCount = 1,
                                .pQueueCreateInfos = &queue};
  VkDevice device = nullptr;
  check(vk.CreateDevice(adapter.handle, &info, nullptr, &device), "open the device");
  return device;
}

}  // namespace reel::internal::vulkan
