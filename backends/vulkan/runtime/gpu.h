#pragma once

#include <mutex>
#include <optional>

#include "reel/backends/vulkan/runtime/pipelines.h"
#include "reel/backends/vulkan/runtime/stream.h"
#include "reel/core/tensor/tensor_data.h"

namespace reel::internal::vulkan {

// A copy of some bytes that is on its way to the host, with the device's fault record at that time.
struct Prefetch {
  Stream::Ticket bytes;
  std::optional<Stream::Ticket> fault;
  std::uint64_t risks;
};

class DeviceStorage final : public Storage {
 public:
  explicit DeviceStorage(Memory::Lease lease) : Storage(nullptr), block(std::move(lease)) {}

  static DeviceStorage& of(const TensorData& data) {
    return static_cast<DeviceStorage&>(*data.storage);
  }

  Memory::Lease block;
  // Of a small result of a plan, so that reading it needs no submission.
  std::optional<Prefetch> prefetch;
};

// An open device. It stays so until the program ends.
class Gpu {
 public:
  // Opens it on first use. Throws kDevice if there is no such device.
  static Gpu& of(Device device);

  // All else needs this held. Throws kDevice if the device can no longer be used.
  std::unique_lock<std::mutex> lock();

  // Throws kDevice if there is no room.
  Memory::Lease allocate(std::int64_t bytes);

  // Notes that the commands just recorded may report a bad index. They are eager unless they are
  // a plan that writes Variables, which holds those writes back by itself.
  void note_risk(bool is_eager);
  // Waits for any eager ones that may have, and throws kIndex if one did.
  void raise_eager_fault();
  // Starts the copy of a small dense tensor that fills its storage.
  void prefetch(const TensorData& data);
  // Waits for a dense tensor. Throws kIndex, once, if any earlier command met a bad index.
  void download(const TensorData& from, void* to);

  // The same for one bool.
  bool download_flag(Block& block, std::int64_t offset);

  const Adapter& adapter;
  VkDevice device;
  Memory memory;
  Stream stream;
  Memory::Lease fault;
  Pipelines pipelines;

 private:
  explicit Gpu(const Adapter& chosen);

  std::optional<Stream::Ticket> request_fault();
  bool collect_prefetch(const TensorData& from, void* to);
  void raise(const Stream::Ticket& report);
  void clear_fault();

  std::mutex mutex_;
  // How many fallible commands there have been, and how many of those are known to be sound.
  std::uint64_t risks_ = 0;
  std::uint64_t checked_risks_ = 0;
  std::uint64_t eager_risks_ = 0;  // The count after the last eager one.
};

}  // namespace reel::internal::vulkan
