#include "reel/backends/vulkan/runtime/gpu.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>

#include "reel/core/base/platform/per_thread.h"

namespace reel::internal::vulkan {
namespace {

struct OpenGpus {
  std::mutex mutex;
  std::vector<std::atomic<Gpu*>> by_number = std::vector<std::atomic<Gpu*>>(adapters().size());
};

OpenGpus& open_gpus() {
  static OpenGpus& gpus = *new OpenGpus;
  return gpus;
}

// Calls `action` on the stream of each device that can still be used.
void for_each_stream(void (*action)(Stream& stream)) noexcept {
  for (const std::atomic<Gpu*>& slot : open_gpus().by_number) {
    try {
      if (Gpu* gpu = slot) {
        const auto lock = gpu->lock();
        action(gpu->stream);
      }
    } catch (const Error&) {
      continue;
    }
  }
}

// A driver's globals must not be destroyed under work that is still running. Some are made too late
// for an atexit handler to come before them, but the objects of a thread always go first.
struct FinishAtThreadExit {
  ~FinishAtThreadExit() {
    for_each_stream([](Stream& stream) { stream.finish(); });
  }
};

void close_all() {
  for_each_stream([](Stream& stream) { stream.close("vulkan: the program is ending"); });
}

}  // namespace

Gpu& Gpu::of(Device device) {
  check_not_forked();
  OpenGpus& gpus = open_gpus();
  if (device.index() < 0 || device.index() >= std::ssize(gpus.by_number)) {
    fail(ErrorKind::kDevice, "there is no device ", device, ": the last is ",
         adapters().back().info.device);
  }
  thread_local const FinishAtThreadExit finisher;
  std::atomic<Gpu*>& gpu = gpus.by_number[device.index()];
  if (gpu != nullptr) return *gpu;
  const std::scoped_lock lock(gpus.mutex);
  if (gpu == nullptr) {
    gpu = new Gpu(adapters()[device.index()]);
    std::atexit(close_all);
  }
  return *gpu;
}

std::vector<DeviceInfo> Gpu::list() {
  std::vector<DeviceInfo> all;
  for (const Adapter& adapter : adapters()) {
    const Gpu* gpu = open_gpus().by_number[all.size()];
    const auto [leased, stocked] = gpu != nullptr ? gpu->memory.usage() : std::pair(0L, 0L);
    DeviceInfo& info = all.emplace_back(adapter.info);
    info.free_bytes = std::clamp(info.memory_bytes - leased, 0L, free_memory(adapter) + stocked);
  }
  return all;
}

Gpu::Gpu(const Adapter& chosen)
    : adapter(chosen),
      device(open_device(chosen)),
      memory(chosen, device),
      stream(chosen, device, memory),
      pipelines(chosen, device),
      eager(*this),
      tuner(*this) {}

std::unique_lock<std::mutex> Gpu::lock() {
  check_not_forked();
  std::unique_lock held(mutex_);
  stream.check_open();
  return held;
}

Memory::Lease Gpu::allocate(std::int64_t bytes) {
  const auto trim = [&] {
    stream.finish();
    memory.trim();
  };
  if (bytes > adapter.features.largest_allocation) {
    fail(ErrorKind::kDevice, adapter.info.device, ": out of memory: one tensor needs ", bytes,
         " bytes, and the driver allows ", adapter.features.largest_allocation,
         " in an allocation");
  }
  const std::int64_t before = memory.allocations();
  Memory::Lease block = memory.lease(bytes);
  if (!block) {
    trim();
    block = memory.lease(bytes);
  }
  if (!block) {
    fail(ErrorKind::kDevice, adapter.info.device, ": out of memory: cannot allocate ", bytes,
         " bytes, of ", adapter.info.memory_bytes);
  }
  if (memory.allocations() != before && memory.is_hoarding()) trim();
  return block;
}

const std::shared_ptr<FaultRecord>& Gpu::faults() {
  auto& by_device = per_thread<std::vector<std::shared_ptr<FaultRecord>>>();
  by_device.resize(adapters().size());
  std::shared_ptr<FaultRecord>& own = by_device[adapter.info.device.index()];
  if (!own) own = std::make_shared<FaultRecord>(stream, allocate(FaultRecord::kBytes));
  return own;
}

void Gpu::vouch_for(const TensorData& data) {
  const DeviceStorage& storage = DeviceStorage::of(data);
  if (storage.maker && storage.maker != faults()) storage.maker->vouch_for(storage.risk);
}

void Gpu::note_result(const TensorData& data) {
  const std::shared_ptr<FaultRecord>& own = faults();
  if (own->is_settled(own->risks())) return;
  DeviceStorage::of(data).maker = own;
  DeviceStorage::of(data).risk = own->risks();
}

void Gpu::prefetch(const TensorData& data) {
  DeviceStorage& storage = DeviceStorage::of(data);
  storage.prefetch = {stream.request(*storage.block, 0, data.layout.bytes()), faults()->request()};
}

bool Gpu::collect_prefetch(const TensorData& from, void* to) {
  const DeviceStorage& storage = DeviceStorage::of(from);
  if (!storage.prefetch) return false;
  if (storage.prefetch->report) storage.maker->settle_if_sound(*storage.prefetch->report);
  if (!faults()->is_settled(faults()->risks())) return false;
  vouch_for(from);
  const std::byte* bytes = stream.collect(storage.prefetch->bytes);
  if (bytes != nullptr) std::memcpy(to, bytes + from.layout.byte_offset(), from.layout.bytes());
  return bytes != nullptr;
}

void Gpu::download(const TensorData& from, void* to) {
  if (collect_prefetch(from, to)) return;
  vouch_for(from);
  download(*DeviceStorage::of(from).block, from.layout.byte_offset(), from.layout.bytes(), to);
}

void Gpu::download(Block& from, std::int64_t offset, std::int64_t bytes, void* to) {
  FaultRecord& own = *faults();
  const std::optional<FaultRecord::Report> report = own.request();
  stream.download(from, offset, bytes, to, [&] {
    if (report) own.raise(*report);
  });
}

}  // namespace reel::internal::vulkan
