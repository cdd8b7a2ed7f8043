#include "reel/backends/vulkan/runtime/gpu.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>

#include "reel/core/ir/primitives.h"

namespace reel::internal::vulkan {
namespace {

// What a shader leaves when it meets a bad index: see `checked_index` in kernels/indexing.cc.
struct Fault {
  std::int64_t index;
  std::int32_t extent;
  std::uint32_t op;  // Its number plus 1, or 0 if there is no fault.

  static Fault at(const std::byte* bytes) {
    Fault fault{};
    std::memcpy(&fault, bytes, sizeof fault);
    return fault;
  }
};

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

Gpu::Gpu(const Adapter& chosen)
    : adapter(chosen),
      device(open_device(chosen)),
      memory(chosen, device),
      stream(chosen, device, memory),
      fault(allocate(sizeof(Fault))),
      pipelines(chosen, device, fault->address) {
  clear_fault();
}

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

void Gpu::clear_fault() {
  stream.barrier();
  vk.CmdFillBuffer(stream.commands(), fault->buffer, 0, sizeof(Fault), 0);
  stream.barrier();
}

void Gpu::note_risk(bool is_eager) {
  ++risks_;
  if (is_eager) eager_risks_ = risks_;
  stream.mark_written(*fault);
}

std::optional<Stream::Ticket> Gpu::request_fault() {
  if (checked_risks_ == risks_) return {};
  return stream.request(*fault, 0, sizeof(Fault));
}

void Gpu::prefetch(const TensorData& data) {
  DeviceStorage& storage = DeviceStorage::of(data);
  storage.prefetch = {stream.request(*storage.block, 0, data.layout.bytes()), request_fault(),
                      risks_};
}

bool Gpu::collect_prefetch(const TensorData& from, void* to) {
  const std::optional<Prefetch>& early = DeviceStorage::of(from).prefetch;
  if (!early || early->risks != risks_) return false;
  const std::byte* bytes = stream.collect(early->bytes);
  if (bytes == nullptr) return false;
  if (early->fault && Fault::at(stream.collect(*early->fault)).op != 0) return false;
  checked_risks_ = risks_;
  std::memcpy(to, bytes + from.layout.byte_offset(), from.layout.bytes());
  return true;
}

void Gpu::raise(const Stream::Ticket& report) {
  const Fault found = Fault::at(stream.collect(report));
  checked_risks_ = risks_;
  if (found.op == 0) return;
  clear_fault();
  const std::vector<const Op*> ops = Op::all();
  fail_index(**std::ranges::find(ops, found.op - 1, &Op::index), found.index, found.extent);
}

void Gpu::raise_eager_fault() {
  if (eager_risks_ > checked_risks_) raise(stream.request(*fault, 0, sizeof(Fault)));
}

void Gpu::download(const TensorData& from, void* to) {
  if (collect_prefetch(from, to)) return;
  const std::optional<Stream::Ticket> report = request_fault();
  const std::int64_t bytes = from.layout.bytes();
  for (std::int64_t done = 0; done < bytes; done += Stream::kStagingBytes) {
    const std::int64_t part = std::min(bytes - done, Stream::kStagingBytes);
    const auto ticket =
        stream.request(*DeviceStorage::of(from).block, from.layout.byte_offset() + done, part);
    if (report && done == 0) raise(*report);
    std::memcpy(static_cast<std::byte*>(to) + done, stream.collect(ticket), part);
  }
}

bool Gpu::download_flag(Block& block, std::int64_t offset) {
  const std::optional<Stream::Ticket> report = request_fault();
  const Stream::Ticket flag = stream.request(block, offset, 1);
  if (report) raise(*report);
  return *stream.collect(flag) != std::byte{0};
}

}  // namespace reel::internal::vulkan
