#include "tests/stand_in_driver.h"

#include <array>
#include <bit>
#include <cstdlib>
#include <map>
#include <span>
#include <string_view>

#include <gtest/gtest.h>

#include "reel/backends/vulkan/runtime/api.h"

namespace reel::stand_in {
namespace {

using internal::vulkan::Functions;
using internal::vulkan::vk;
using Words = std::vector<std::uint32_t>;

// Puts `replacement(real, arguments...)` in the place of one of Vulkan's functions.
template <auto kFunction, typename Replacement>
void intercept(Replacement replacement) {
  internal::vulkan::instance();
  static const auto real = vk.*kFunction;
  static const Replacement kept = replacement;
  vk.*kFunction = [](auto... arguments) { return kept(real, arguments...); };
}

double division_error = 0;

// The numbers of the SPIR-V specification.
enum : std::uint16_t {
  kOpExtInst = 12,
  kOpCapability = 17,
  kOpTypeFloat = 22,
  kOpConstant = 43,
  kOpFMul = 133,
  kOpFDiv = 136,
  kInverseSqrt = 32,
  kCooperativeMatrixCapability = 6022,
};
constexpr std::size_t kHeaderWords = 5;
constexpr std::size_t kIdBound = 3;

std::vector<std::span<const std::uint32_t>> instructions_of(const VkShaderModuleCreateInfo& info) {
  std::vector<std::span<const std::uint32_t>> all;
  for (std::size_t at = kHeaderWords; at < info.codeSize / 4; at += all.back().size())
    all.emplace_back(info.pCode + at, info.pCode[at] >> 16);
  return all;
}

Words with_loose_division(const VkShaderModuleCreateInfo& info, double error) {
  Words code(info.pCode, info.pCode + kHeaderWords);
  const auto emit = [&](std::uint32_t op, const Words& operands) {
    code.push_back(static_cast<std::uint32_t>(operands.size() + 1) << 16 | op);
    code.insert(code.end(), operands.begin(), operands.end());
  };
  std::map<std::uint32_t, std::uint32_t> ones;  // By type: a constant that is about 1.
  for (const std::span<const std::uint32_t> words : instructions_of(info)) {
    const std::uint32_t op = words[0] & 0xFFFF;
    if (op == kOpFDiv) {
      const std::uint32_t reciprocal = code[kIdBound]++;
      emit(kOpFDiv, {words[1], reciprocal, ones.at(words[1]), words[4]});
      emit(kOpFMul, {words[1], words[2], words[3], reciprocal});
    } else if (op == kOpExtInst && words[4] == kInverseSqrt) {
      const std::uint32_t exact = code[kIdBound]++;
      emit(kOpExtInst, {words[1], exact, words[3], words[4], words[5]});
      emit(kOpFMul, {words[1], words[2], exact, ones.at(words[1])});
    } else {
      code.insert(code.end(), words.begin(), words.end());
    }
    if (op != kOpTypeFloat || words[2] < 32) continue;
    const std::uint32_t one = ones[words[1]] = code[kIdBound]++;
    const auto [low, high] = std::bit_cast<std::array<std::uint32_t, 2>>(1 + error);
    const auto narrow = std::bit_cast<std::uint32_t>(static_cast<float>(1 + error));
    emit(kOpConstant,
         words[2] == 32 ? Words{words[1], one, narrow} : Words{words[1], one, low, high});
  }
  return code;
}

VkPhysicalDeviceVulkan11Properties& properties_1_1(VkPhysicalDeviceProperties2& all) {
  auto* link = static_cast<VkBaseOutStructure*>(all.pNext);
  while (link->sType != VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES) link = link->pNext;
  return *reinterpret_cast<VkPhysicalDeviceVulkan11Properties*>(link);
}

class ChosenDivision : public testing::Environment {
  void SetUp() override {
    const char* kind = std::getenv("REEL_TEST_DIVISION");
    if (kind != nullptr && std::string_view(kind) == "loose") loosen_division();
  }
};

const testing::Environment* const kChosenDivision =
    testing::AddGlobalTestEnvironment(new ChosenDivision);

}  // namespace

void loosen_division(double error) {
  division_error = error;
  intercept<&Functions::CreateShaderModule>(
      [](auto real, auto device, const VkShaderModuleCreateInfo* info, auto... rest) {
        const Words code = with_loose_division(*info, division_error);
        const VkShaderModuleCreateInfo loose{info->sType, nullptr, 0, code.size() * 4, code.data()};
        return real(device, &loose, rest...);
      });
}

void limit_allocations(std::int64_t bytes) {
  intercept<&Functions::GetPhysicalDeviceProperties2>([=](auto real, auto handle, auto* all) {
    real(handle, all);
    properties_1_1(*all).maxMemoryAllocationSize = bytes;
  });
}

void list_twice(bool is_one_device) {
  intercept<&Functions::EnumeratePhysicalDevices>(
      [](auto real, auto loader, std::uint32_t* count, VkPhysicalDevice* handles) {
        *count = 1;
        if (handles != nullptr) {
          real(loader, count, handles);
          handles[1] = handles[0];
        }
        *count = 2;
        return VK_SUCCESS;
      });
  if (is_one_device) return;
  intercept<&Functions::GetPhysicalDeviceProperties2>([](auto real, auto handle, auto* all) {
    static std::uint8_t asked = 0;
    real(handle, all);
    properties_1_1(*all).deviceUUID[0] = asked++;
  });
}

void add_compute_queue() {
  intercept<&Functions::GetPhysicalDeviceQueueFamilyProperties>(
      [](auto /*real*/, auto /*handle*/, std::uint32_t* count, VkQueueFamilyProperties* families) {
        *count = 3;
        if (families == nullptr) return;
        families[0] = {VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT, 1};
        families[1] = {VK_QUEUE_TRANSFER_BIT, 1};
        families[2] = {VK_QUEUE_COMPUTE_BIT | VK_QUEUE_TRANSFER_BIT, 1};
      });
}

void refuse_matrices() {
  intercept<&Functions::CreateShaderModule>(
      [](auto real, auto device, const VkShaderModuleCreateInfo* info, auto... rest) {
        for (const std::span<const std::uint32_t> words : instructions_of(*info)) {
          if ((words[0] & 0xFFFF) == kOpCapability && words[1] == kCooperativeMatrixCapability)
            return VK_ERROR_UNKNOWN;
        }
        return real(device, info, rest...);
      });
}

}  // namespace reel::stand_in
