#include "reel/backends/vulkan/runtime/memory.h"

#include <bit>

#include <vma/vk_mem_alloc.h>

namespace reel::internal::vulkan {
namespace {

// Eight sizes to each doubling, from 256 bytes up.
std::int64_t size_class(std::int64_t bytes) {
  const auto step =
      std::max<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(bytes)) / 8, 256);
  return std::max((bytes + step - 1) / step * step, step);
}

}  // namespace

Memory::Memory(const Adapter& adapter, VkDevice device) : adapter_(adapter), device_(device) {
  const VmaVulkanFunctions functions{vk.GetInstanceProcAddr, vk.GetDeviceProcAddr};
  const std::vector<VkDeviceSize> heap_limits(VK_MAX_MEMORY_HEAPS, adapter.info.memory_bytes);
  const VmaAllocatorCreateInfo info{.flags = VMA_ALLOCATOR_CREATE_BUFFER_DEVICE_ADDRESS_BIT,
                                    .physicalDevice = adapter.handle,
                                    .device = device,
                                    .pHeapSizeLimit = heap_limits.data(),
                                    .pVulkanFunctions = &functions,
                                    .instance = instance(),
                                    .vulkanApiVersion = VK_API_VERSION_1_2};
  check(vmaCreateAllocator(&info, &allocator_), "set up its memory");
}

Block* Memory::make(std::int64_t bytes, Kind kind) {
  const VkBufferCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
      .size = static_cast<VkDeviceSize>(bytes),
      .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT |
               VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  VmaAllocationCreateInfo wanted{.usage = VMA_MEMORY_USAGE_AUTO,
                                 .requiredFlags = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT};
  if (kind != Kind::kDevice) {
    wanted.requiredFlags = VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    wanted.flags = VMA_ALLOCATION_CREATE_MAPPED_BIT |
                   (kind == Kind::kUpload ? VMA_ALLOCATION_CREATE_HOST_ACCESS_SEQUENTIAL_WRITE_BIT
                                          : VMA_ALLOCATION_CREATE_HOST_ACCESS_RANDOM_BIT);
  }
  Block block{.bytes = bytes};
  VmaAllocationInfo placed;
  const VkResult result = vmaCreateBufferWithAlignment(allocator_, &info, &wanted, 256,
                                                       &block.buffer, &block.allocation, &placed);
  if (result == VK_ERROR_OUT_OF_DEVICE_MEMORY || result == VK_ERROR_OUT_OF_HOST_MEMORY)
    return nullptr;
  check(result, "allocate memory");
  const VkBufferDeviceAddressInfo query{VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, nullptr,
                                        block.buffer};
  block.address = vk.GetBufferDeviceAddress(device_, &query);
  block.host = static_cast<std::byte*>(placed.pMappedData);
  ++allocations_;
  return new Block(block);
}

Memory::Lease Memory::lease(std::int64_t bytes) {
  bytes = std::min(size_class(bytes), adapter_.features.largest_allocation);
  const std::scoped_lock lock(mutex_);
  std::vector<Block*>& spare = stock_[bytes];
  Lease block(spare.empty() ? make(bytes, Kind::kDevice) : spare.back(), {this});
  if (!spare.empty()) {
    spare.pop_back();
    stocked_bytes_ -= bytes;
  }
  if (block) leased_bytes_ += bytes;
  return block;
}

void Memory::GiveBack::operator()(Block* block) const {
  const std::scoped_lock lock(owner->mutex_);
  owner->stock_[block->bytes].push_back(block);
  owner->stocked_bytes_ += block->bytes;
  owner->leased_bytes_ -= block->bytes;
}

std::pair<std::int64_t, std::int64_t> Memory::usage() const {
  const std::scoped_lock lock(mutex_);
  return {leased_bytes_, stocked_bytes_};
}

bool Memory::is_hoarding() const {
  const std::scoped_lock lock(mutex_);
  return stocked_bytes_ > adapter_.info.memory_bytes / 4;
}

void Memory::trim() {
  const std::scoped_lock lock(mutex_);
  for (const auto& [bytes, blocks] : stock_) {
    for (const Block* block : blocks) {
      vmaDestroyBuffer(allocator_, block->buffer, block->allocation);
      delete block;
    }
  }
  stock_.clear();
  stocked_bytes_ = 0;
}

}  // namespace reel::internal::vulkan
