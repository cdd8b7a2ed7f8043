#include "reel/backends/vulkan/runtime/adapters.h"

#include <algorithm>
#include <optional>
#include <span>

#include "absl/strings/str_join.h"
#include "reel/backends/vulkan/runtime/settings.h"
#include "reel/core/base/fail.h"

namespace reel::internal::vulkan {
namespace {

// Linux resets a GPU when one submission takes 2 seconds. These take a quarter of a second on a
// discrete GPU of 1 TFLOP/s, and on any other device of 100 GFLOP/s.
constexpr double kDiscreteSubmissionWork = 2.5e11;
constexpr double kOtherSubmissionWork = 2.5e10;

// For a driver that does not say how many cores its device has.
constexpr int kDiscreteCores = 32;
constexpr int kOtherCores = 8;

constexpr const char* kSubgroupExtension = VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME;
constexpr const char* kMatrixExtension = VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME;
constexpr const char* kBfloatExtension = VK_KHR_SHADER_BFLOAT16_EXTENSION_NAME;

void chain(auto& head, auto& link) { link.pNext = std::exchange(head.pNext, &link); }

// Vulkan's feature structures. Those of extensions are chained as they are needed.
struct FeatureChain {
  VkPhysicalDeviceVulkan12Features v12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  VkPhysicalDeviceVulkan11Features v11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES, &v12};
  VkPhysicalDeviceFeatures2 v10{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &v11};
  VkPhysicalDeviceSubgroupSizeControlFeatures subgroups{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES};
  VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrices{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR};
  VkPhysicalDeviceShaderBfloat16FeaturesKHR bfloat{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_BFLOAT16_FEATURES_KHR};
};

// All that a device says of itself. A structure of an extension that it lacks stays as it starts.
struct Report {
  explicit Report(const Adapter& adapter) {
    if (adapter.has_extension(kSubgroupExtension)) chain(has.v10, has.subgroups);
    if (adapter.has_extension(kMatrixExtension)) chain(has.v10, has.matrices);
    if (adapter.has_extension(kBfloatExtension)) chain(has.v10, has.bfloat);
    vk.GetPhysicalDeviceFeatures2(adapter.handle, &has.v10);
    if (adapter.has_extension(VK_AMD_SHADER_CORE_PROPERTIES_2_EXTENSION_NAME)) chain(all, amd);
    if (adapter.has_extension(VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME)) chain(all, nvidia);
    if (adapter.has_extension(VK_KHR_MAINTENANCE_4_EXTENSION_NAME)) chain(all, buffers);
    vk.GetPhysicalDeviceProperties2(adapter.handle, &all);
  }

  FeatureChain has;
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): the driver fills it in.
  VkPhysicalDeviceVulkan12Properties v12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES};
  VkPhysicalDeviceVulkan11Properties v11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES,
                                         &v12};
  VkPhysicalDeviceProperties2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &v11};
  VkPhysicalDeviceMaintenance4Properties buffers{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES, nullptr, VK_WHOLE_SIZE};
  VkPhysicalDeviceShaderCoreProperties2AMD amd{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_2_AMD};
  VkPhysicalDeviceShaderSMBuiltinsPropertiesNV nvidia{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV};
};

DeviceInfo::Type type_of(VkPhysicalDeviceType type) {
  if (type == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU) return DeviceInfo::Type::kDiscrete;
  if (type == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU) return DeviceInfo::Type::kIntegrated;
  return type == VK_PHYSICAL_DEVICE_TYPE_CPU ? DeviceInfo::Type::kSoftware
                                             : DeviceInfo::Type::kOther;
}

// The size of the largest heap on the device, and how much of it is free.
std::pair<std::int64_t, std::int64_t> largest_heap(const Adapter& adapter) {
  VkPhysicalDeviceMemoryBudgetPropertiesEXT budget{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT};
  VkPhysicalDeviceMemoryProperties2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2};
  if (adapter.has_extension(VK_EXT_MEMORY_BUDGET_EXTENSION_NAME)) chain(all, budget);
  vk.GetPhysicalDeviceMemoryProperties2(adapter.handle, &all);
  std::pair<std::int64_t, std::int64_t> largest;
  for (std::uint32_t i = 0; i < all.memoryProperties.memoryHeapCount; ++i) {
    const auto [size, flags] = all.memoryProperties.memoryHeaps[i];
    const VkDeviceSize allowed = all.pNext != nullptr ? budget.heapBudget[i] : size;
    if ((flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) != 0)
      largest = std::max(largest, {size, allowed - std::min(allowed, budget.heapUsage[i])});
  }
  return largest;
}

// The largest for each dtype come first.
std::vector<MatrixShape> find_matrix_shapes(VkPhysicalDevice handle, const FeatureChain& has) {
  if (has.matrices.cooperativeMatrix == VK_FALSE || has.v12.shaderFloat16 == VK_FALSE ||
      has.v12.vulkanMemoryModel == VK_FALSE || has.v12.vulkanMemoryModelDeviceScope == VK_FALSE)
    return {};
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): the driver fills it in.
  const VkCooperativeMatrixPropertiesKHR blank{VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR};
  const auto offers = list_of(
      [&](auto... list) { vk.GetPhysicalDeviceCooperativeMatrixPropertiesKHR(handle, list...); },
      blank);
  std::vector<MatrixShape> shapes;
  for (const VkCooperativeMatrixPropertiesKHR& offer : offers) {
    const bool is_bfloat = offer.AType == VK_COMPONENT_TYPE_BFLOAT16_KHR &&
                           has.bfloat.shaderBFloat16CooperativeMatrix == VK_TRUE;
    // A multiple of 8 halves keeps each matrix of a tile at the 16 bytes that a load asks for.
    if ((offer.AType != VK_COMPONENT_TYPE_FLOAT16_KHR && !is_bfloat) ||
        offer.BType != offer.AType || offer.CType != VK_COMPONENT_TYPE_FLOAT32_KHR ||
        offer.ResultType != offer.CType || offer.scope != VK_SCOPE_SUBGROUP_KHR ||
        offer.saturatingAccumulation == VK_TRUE ||
        (offer.MSize | offer.NSize | offer.KSize) % 8 != 0)
      continue;
    shapes.push_back({is_bfloat ? DType::kBF16 : DType::kF16, static_cast<int>(offer.MSize),
                      static_cast<int>(offer.NSize), static_cast<int>(offer.KSize)});
  }
  std::ranges::stable_sort(shapes, std::greater(), [](const MatrixShape& shape) {
    return shape.rows * shape.columns * shape.depth;
  });
  return shapes;
}

Features features_of(const Adapter& adapter, const Report& report) {
  const FeatureChain& has = report.has;
  const VkPhysicalDeviceLimits& limits = report.all.properties.limits;
  const VkPhysicalDeviceVulkan11Properties& v11 = report.v11;
  const bool is_discrete = adapter.info.type == DeviceInfo::Type::kDiscrete;
  const auto cores =
      static_cast<int>(report.amd.activeComputeUnitCount + report.nvidia.shaderSMCount);
  const VkShaderFloatControlsIndependence independence = report.v12.denormBehaviorIndependence;
  const bool is_f64_tied = independence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_32_BIT_ONLY;
  Features features{
      .f64 = has.v10.features.shaderFloat64 == VK_TRUE,
      .i64 = has.v10.features.shaderInt64 == VK_TRUE,
      .narrow_stores =
          has.v12.storageBuffer8BitAccess == VK_TRUE && has.v11.storageBuffer16BitAccess == VK_TRUE,
      .subgroups = has.subgroups.computeFullSubgroups == VK_TRUE &&
                   (v11.subgroupSupportedStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0 &&
                   (v11.subgroupSupportedOperations & VK_SUBGROUP_FEATURE_SHUFFLE_BIT) != 0,
      .keeps_nan_f32 = report.v12.shaderSignedZeroInfNanPreserveFloat32 == VK_TRUE,
      .keeps_nan_f64 = report.v12.shaderSignedZeroInfNanPreserveFloat64 == VK_TRUE,
      .keeps_tiny_f16 = report.v12.shaderDenormPreserveFloat16 == VK_TRUE &&
                        (independence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL ||
                         (is_f64_tied && report.v12.shaderDenormPreserveFloat64 == VK_TRUE)),
      .ties_f16_to_f64 = is_f64_tied,
      .matrix_shapes = find_matrix_shapes(adapter.handle, has),
      .subgroup_size = static_cast<int>(v11.subgroupSize),
      .most_threads = static_cast<int>(
          std::min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0])),
      .shared_bytes = static_cast<int>(limits.maxComputeSharedMemorySize),
      .most_groups = limits.maxComputeWorkGroupCount[0],
      .largest_allocation = static_cast<std::int64_t>(std::min(
          {v11.maxMemoryAllocationSize, report.buffers.maxBufferSize, VkDeviceSize{1} << 60})),
      .is_software = adapter.info.type == DeviceInfo::Type::kSoftware,
      .needs_short_shaders = report.v12.driverID == VK_DRIVER_ID_GOOGLE_SWIFTSHADER,
      .cores = cores > 0 ? cores : (is_discrete ? kDiscreteCores : kOtherCores),
      .submission_work = is_discrete ? kDiscreteSubmissionWork : kOtherSubmissionWork};
  features.tuning = features.is_software ? Tuning::kOff : Tuning::kSameBits;
  for (const MatrixShape& shape : features.matrix_shapes)
    (shape.dtype == DType::kF16 ? features.f16_matrices : features.bf16_matrices) = true;
  apply_settings(features);
  return features;
}

// A queue that draws nothing does not hold up the desktop, nor wait for it.
std::optional<std::uint32_t> choose_family(std::span<const VkQueueFamilyProperties> families) {
  for (const VkQueueFlags unwanted : {VkQueueFlags{VK_QUEUE_GRAPHICS_BIT}, VkQueueFlags{0}}) {
    for (std::uint32_t i = 0; i < families.size(); ++i) {
      if ((families[i].queueFlags & (VK_QUEUE_COMPUTE_BIT | unwanted)) == VK_QUEUE_COMPUTE_BIT)
        return i;
    }
  }
  return {};
}

std::optional<Adapter> describe(VkPhysicalDevice handle) {
  VkPhysicalDeviceProperties v10;
  vk.GetPhysicalDeviceProperties(handle, &v10);
  if (v10.apiVersion < VK_API_VERSION_1_2) return {};
  Adapter adapter{handle, {.name = v10.deviceName, .type = type_of(v10.deviceType)}};
  for (const auto& extension : list_of<VkExtensionProperties>(
           [&](auto... list) { vk.EnumerateDeviceExtensionProperties(handle, nullptr, list...); }))
    adapter.extensions.emplace_back(extension.extensionName);
  const Report report(adapter);
  const auto families = list_of<VkQueueFamilyProperties>(
      [&](auto... list) { vk.GetPhysicalDeviceQueueFamilyProperties(handle, list...); });
  const std::optional<std::uint32_t> family = choose_family(families);
  if (report.has.v12.bufferDeviceAddress == VK_FALSE || !family) return {};

  const std::int64_t heap = largest_heap(adapter).first;
  adapter.info.memory_bytes =
      std::min(heap, mebibytes_setting("REEL_VULKAN_MEMORY_MIB").value_or(heap));
  adapter.features = features_of(adapter, report);
  adapter.info.features = feature_names(adapter.features);
  std::ranges::copy(report.v11.deviceUUID, adapter.uuid.begin());
  adapter.queue_family = *family;
  adapter.driver = to_text(v10.vendorID, ' ', v10.deviceID, ' ', v10.driverVersion, ' ',
                           absl::StrJoin(v10.pipelineCacheUUID, "."));
  adapter.timestamp_bits = families[*family].timestampValidBits;
  adapter.nanoseconds_per_tick = v10.limits.timestampPeriod;
  return adapter;
}

std::vector<Adapter> find_adapters() {
  VkInstance loader = instance();
  const auto handles = list_of<VkPhysicalDevice>(
      [&](auto... list) { check(vk.EnumeratePhysicalDevices(loader, list...), "find a device"); });
  std::vector<Adapter> found;
  for (VkPhysicalDevice handle : handles) {
    std::optional<Adapter> adapter = describe(handle);
    if (!adapter) continue;
    // Of two drivers for one device, that with more features is kept.
    const auto twin = std::ranges::find(found, adapter->uuid, &Adapter::uuid);
    if (twin == found.end()) {
      found.push_back(*std::move(adapter));
    } else if (adapter->info.features.size() > twin->info.features.size()) {
      *twin = *std::move(adapter);
    }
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

bool Adapter::has_extension(std::string_view name) const {
  return std::ranges::count(extensions, name) > 0;
}

const std::vector<Adapter>& adapters() {
  static const std::vector<Adapter>& all = *new std::vector(find_adapters());
  return all;
}

std::int64_t free_memory(const Adapter& adapter) { return largest_heap(adapter).second; }

VkDevice open_device(const Adapter& adapter, const char* extension, void* its_features) {
  const Features& features = adapter.features;
  FeatureChain wanted;
  wanted.v10.features.shaderFloat64 = features.f64;
  wanted.v10.features.shaderInt64 = features.i64;
  wanted.v11.storageBuffer16BitAccess = features.narrow_stores;
  wanted.v12.storageBuffer8BitAccess = features.narrow_stores;
  wanted.v12.bufferDeviceAddress = VK_TRUE;
  wanted.v12.pNext = its_features;
  std::vector<const char*> extensions;
  if (extension != nullptr) extensions.push_back(extension);
  const auto enable = [&](const char* name, auto& structure) {
    extensions.push_back(name);
    chain(wanted.v10, structure);
  };
  if (features.subgroups) {
    enable(kSubgroupExtension, wanted.subgroups);
    wanted.subgroups.computeFullSubgroups = VK_TRUE;
  }
  if (!features.matrix_shapes.empty()) {
    enable(kMatrixExtension, wanted.matrices);
    wanted.matrices.cooperativeMatrix = wanted.v12.shaderFloat16 = VK_TRUE;
    wanted.v12.vulkanMemoryModel = wanted.v12.vulkanMemoryModelDeviceScope = VK_TRUE;
  }
  if (features.bf16_matrices) {
    enable(kBfloatExtension, wanted.bfloat);
    wanted.bfloat.shaderBFloat16Type = wanted.bfloat.shaderBFloat16CooperativeMatrix = VK_TRUE;
  }
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = adapter.queue_family,
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority};
  const VkDeviceCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
      .pNext = &wanted.v10,
      .queueCreateInfoCount = 1,
      .pQueueCreateInfos = &queue,
      .enabledExtensionCount = static_cast<std::uint32_t>(extensions.size()),
      .ppEnabledExtensionNames = extensions.data()};
  VkDevice device = nullptr;
  check(vk.CreateDevice(adapter.handle, &info, nullptr, &device), "open the device");
  return device;
}

}  // namespace reel::internal::vulkan
