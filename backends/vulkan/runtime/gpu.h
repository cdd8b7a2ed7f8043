#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "reel/backends/vulkan/runtime/eager.h"
#include "reel/backends/vulkan/runtime/faults.h"
#include "reel/backends/vulkan/runtime/pipelines.h"
#include "reel/backends/vulkan/runtime/tuner.h"
#include "reel/core/tensor/tensor_data.h"

namespace reel::internal::vulkan {

class DeviceStorage final : public Storage {
 public:
  // A copy of the bytes that is on its way to the host, with one of the maker's fault record.
  struct Prefetch {
    Stream::Ticket bytes;
    std::optional<FaultRecord::Report> report;
  };

  explicit DeviceStorage(Memory::Lease lease) : Storage(nullptr), block(std::move(lease)) {}

  static DeviceStorage& of(const TensorData& data) {
    return static_cast<DeviceStorage&>(*data.storage);
  }

  Memory::Lease block;
  // Of a small result of a plan, so that reading it needs no submission.
  std::optional<Prefetch> prefetch;
  // Where it was made after a risk that was not settled: that thread's record, and the risk.
  std::shared_ptr<FaultRecord> maker;
  std::uint64_t risk = 0;
};

// An open device. It stays so until the program ends.
class Gpu {
 public:
  // Opens it on first use. Throws kDevice if there is no such device.
  static Gpu& of(Device device);
  // All the devices, with the memory that is free now.
  static std::vector<DeviceInfo> list();

  // All else needs this held. Throws kDevice if the device can no longer be used.
  std::unique_lock<std::mutex> lock();

  // Throws kDevice if there is no room.
  Memory::Lease allocate(std::int64_t bytes);

  // The calling thread's record.
  const std::shared_ptr<FaultRecord>& faults();
  // Throws kIndex if another thread made the tensor after a bad index of its own.
  void vouch_for(const TensorData& data);
  // Notes that the calling thread's latest commands make the tensor.
  void note_result(const TensorData& data);

  // Starts the copy of a small dense tensor that fills its storage.
  void prefetch(const TensorData& data);
  // Waits for a dense tensor. Throws kIndex, once, if an earlier command of this thread met a bad
  // index.
  void download(const TensorData& from, void* to);
  void download(Block& from, std::int64_t offset, std::int64_t bytes, void* to);

  const Adapter& adapter;
  VkDevice device;
  Memory memory;
  Stream stream;
  Pipelines pipelines;
  EagerKernels eager;
  Tuner tuner;

 private:
  explicit Gpu(const Adapter& chosen);

  bool collect_prefetch(const TensorData& from, void* to);

  std::mutex mutex_;
};

}  // namespace reel::internal::vulkan
