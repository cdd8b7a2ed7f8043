#include "reel/backends/vulkan/runtime/api.h"

#include <dlfcn.h>
#include <pthread.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "absl/strings/string_view.h"
#include "reel/core/base/fail.h"

namespace reel::internal::vulkan {
namespace {

constinit std::atomic<bool> is_forked = false;

VkBool32 stop_at_message(VkDebugUtilsMessageSeverityFlagBitsEXT /*severity*/,
                         VkDebugUtilsMessageTypeFlagsEXT /*type*/,
                         const VkDebugUtilsMessengerCallbackDataEXT* data, void* /*user*/) {
  // A layer that comes with NVIDIA's driver earns this warning as a device opens. The look-up that
  // it is about gives null, and harms nothing.
  if (absl::NullSafeStringView(data->pMessageIdName) == "WARNING-vkGetDeviceProcAddr-device")
    return VK_FALSE;
  std::fprintf(stderr, "Vulkan validation: %s\n", data->pMessage);
  std::abort();
}

PFN_vkGetInstanceProcAddr open_loader() {
  const char* chosen = std::getenv("REEL_VULKAN_LOADER");
  void* library = dlopen(chosen != nullptr ? chosen : "libvulkan.so.1", RTLD_NOW | RTLD_LOCAL);
  // The package brings one, for machines that have a driver alone.
  if (library == nullptr && chosen == nullptr)
    library = dlopen("libreel_vulkan.so.1", RTLD_NOW | RTLD_LOCAL);
  void* entry = library != nullptr ? dlsym(library, "vkGetInstanceProcAddr") : nullptr;
  if (entry == nullptr)
    fail(ErrorKind::kDevice,
         "vulkan: there is no Vulkan loader, such as libvulkan.so.1: ", dlerror());
  return reinterpret_cast<PFN_vkGetInstanceProcAddr>(entry);
}

VkInstance make_instance() {
  const PFN_vkGetInstanceProcAddr find = open_loader();
  pthread_atfork(nullptr, nullptr, [] { is_forked = true; });
  const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                      .pEngineName = "Reel",
                                      .apiVersion = VK_API_VERSION_1_2};
  VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                            .pApplicationInfo = &application};

  const bool validates = std::getenv("REEL_VULKAN_VALIDATE") != nullptr;
  const char* const layer = "VK_LAYER_KHRONOS_validation";
  const char* const extensions[] = {VK_EXT_DEBUG_UTILS_EXTENSION_NAME,
                                    VK_EXT_VALIDATION_FEATURES_EXTENSION_NAME};
  // The newer VK_EXT_layer_settings is unknown to loaders that are still in use.
  const auto synchronization = VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT;
  const VkValidationFeaturesEXT settings{VK_STRUCTURE_TYPE_VALIDATION_FEATURES_EXT, nullptr, 1,
                                         &synchronization};
  if (validates) {
    info.pNext = &settings;
    info.enabledLayerCount = 1;
    info.ppEnabledLayerNames = &layer;
    info.enabledExtensionCount = 2;
    info.ppEnabledExtensionNames = extensions;
  }

  VkInstance made = nullptr;
  check(reinterpret_cast<PFN_vkCreateInstance>(find(nullptr, "vkCreateInstance"))(&info, nullptr,
                                                                                  &made),
        "start");
#define REEL_FIND(name) vk.name = reinterpret_cast<PFN_vk##name>(find(made, "vk" #name));
  REEL_VULKAN_FUNCTIONS(REEL_FIND)
#undef REEL_FIND
  vk.GetInstanceProcAddr = find;

  if (validates) {
    const VkDebugUtilsMessengerCreateInfoEXT listener{
        .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
        .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT |
                           VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
        .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT |
                       VK_DEBUG_UTILS_MESSAGE_TYPE_PERFORMANCE_BIT_EXT,
        .pfnUserCallback = stop_at_message};
    const auto listen = reinterpret_cast<PFN_vkCreateDebugUtilsMessengerEXT>(
        find(made, "vkCreateDebugUtilsMessengerEXT"));
    VkDebugUtilsMessengerEXT messenger = nullptr;
    check(listen(made, &listener, nullptr, &messenger), "listen to the validation layer");
  }
  return made;
}

const char* cause_of(VkResult result) {
  switch (result) {
    case VK_ERROR_OUT_OF_HOST_MEMORY:
    case VK_ERROR_OUT_OF_DEVICE_MEMORY:
      return "out of memory";
    case VK_ERROR_DEVICE_LOST:
      return "the device was lost";
    case VK_ERROR_INCOMPATIBLE_DRIVER:
      return "no Vulkan driver was found";
    case VK_ERROR_LAYER_NOT_PRESENT:
      return "REEL_VULKAN_VALIDATE is set, but the validation layer was not found";
    default:
      return "the driver refused";
  }
}

}  // namespace

constinit Functions vk{};

VkInstance instance() {
  static VkInstance made = make_instance();
  return made;
}

void check_not_forked() {
  if (is_forked) fail(ErrorKind::kDevice, "vulkan: a child cannot use the device after a fork");
}

void check(VkResult result, const char* action) {
  if (result >= VK_SUCCESS) return;
  fail(ErrorKind::kDevice, "vulkan: cannot ", action, ": ", cause_of(result), " (VkResult ",
       static_cast<int>(result), ")");
}

}  // namespace reel::internal::vulkan
