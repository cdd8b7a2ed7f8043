#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "reel/backends/vulkan/runtime/adapters.h"

struct VmaAllocator_T;
struct VmaAllocation_T;

namespace reel::internal::vulkan {

// A Vulkan buffer with its memory.
struct Block {
  VkBuffer buffer;
  VmaAllocation_T* allocation;
  std::int64_t bytes;
  VkDeviceAddress address;
  std::byte* host;  // Null unless the host can see it.
  // Between which two of the stream's barriers it was last read, and last written.
  std::uint64_t read_in = 0;
  std::uint64_t written_in = 0;
};

// Where some bytes lie on the device.
struct Place {
  Block* block;
  std::int64_t offset;

  VkDeviceAddress address() const { return block->address + offset; }
  Place operator+(std::int64_t bytes) const { return {block, offset + bytes}; }
  bool operator==(const Place&) const = default;
};

// Device memory, through VMA. A block that is given back is kept for the next request of its size,
// even while commands still use it: later ones are ordered behind those.
class Memory {
 public:
  enum class Kind : std::uint8_t { kDevice, kUpload, kDownload };

  struct GiveBack {
    Memory* owner;
    void operator()(Block* block) const;
  };
  using Lease = std::unique_ptr<Block, GiveBack>;

  Memory(const Adapter& adapter, VkDevice device);

  // A new block, for good. Null if there is no room.
  Block* make(std::int64_t bytes, Kind kind);
  // One on the device, from the stock if that has one. Null if there is no room.
  Lease lease(std::int64_t bytes);

  // Whether the stock has grown to a quarter of the device's memory.
  bool is_hoarding() const;
  // Frees the stock, which no command may be using.
  void trim();

  // The bytes of the blocks on the device that are leased, and of those in the stock.
  std::pair<std::int64_t, std::int64_t> usage() const;

  // How many blocks have been made.
  std::int64_t allocations() const { return allocations_; }

 private:
  const Adapter& adapter_;
  VkDevice device_;
  VmaAllocator_T* allocator_ = nullptr;
  std::int64_t allocations_ = 0;

  mutable std::mutex mutex_;  // Guards the stock, which any thread may add to.
  absl::flat_hash_map<std::int64_t, std::vector<Block*>> stock_;
  std::int64_t stocked_bytes_ = 0;
  std::int64_t leased_bytes_ = 0;
};

}  // namespace reel::internal::vulkan
