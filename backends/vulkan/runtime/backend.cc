// Eager code on Vulkan. Ops gather in the stream, and are submitted in batches.

#include "reel/core/dispatch/backend.h"

#include <algorithm>

#include "reel/backends/vulkan/kernels/kernels.h"
#include "reel/backends/vulkan/runtime/gpu.h"
#include "reel/core/base/map_each.h"

namespace reel::internal::vulkan {
namespace {

// Enough to make a submission worth its cost, and few enough that the device starts early.
constexpr int kLaunchesToABatch = 64;

void record(Gpu& gpu, Launch& launch, std::span<Block* const> blocks) {
  Stream& stream = gpu.stream;
  VkPipeline pipeline = gpu.pipelines.find(launch.source);
  const auto must_wait = [&](const Access& access) {
    return !access.writes && stream.is_being_written(*blocks[access.buffer]);
  };
  // Reports of a bad index may come in any order, but not while the last is being fetched.
  if (std::ranges::any_of(launch.accesses, must_wait) ||
      (launch.can_fail && stream.is_being_read(*gpu.fault)))
    stream.barrier();
  for (const Access& access : launch.accesses) {
    Block& block = *blocks[access.buffer];
    write_address(&launch.record[access.word], block.address);
    access.writes ? stream.mark_written(block) : stream.mark_read(block);
  }
  if (launch.can_fail) gpu.note_risk(/*is_eager=*/true);
  const VkDeviceAddress staged = stream.stage(launch.record);
  gpu.pipelines.record(stream.commands(), {pipeline, staged, 1, launch.groups});
  if (stream.count_launch() >= kLaunchesToABatch) stream.submit();
}

class VulkanBackend final : public Backend {
 public:
  Ref<Storage> allocate(std::int64_t bytes, Device device) const override {
    Gpu& gpu = Gpu::of(device);
    const auto lock = gpu.lock();
    return make_ref<DeviceStorage>(gpu.allocate(bytes));
  }

  void upload(const void* from, const TensorData& to) const override {
    Gpu& gpu = Gpu::of(to.device);
    const auto lock = gpu.lock();
    gpu.stream.upload(from, *DeviceStorage::of(to).block, to.layout.byte_offset(),
                      to.layout.bytes());
  }

  void download(const TensorData& from, void* to) const override {
    Gpu& gpu = Gpu::of(from.device);
    const auto lock = gpu.lock();
    gpu.download(from, to);
  }

  void raise_late_errors(Device device) const override {
    Gpu& gpu = Gpu::of(device);
    const auto lock = gpu.lock();
    gpu.raise_eager_fault();
  }

  bool supports(const Call& call) const override {
    return has_kernel(call.op) && !call.needs_other_dtypes();
  }

  bool accepts(const Op& /*op*/, std::size_t /*input*/, const Layout& /*layout*/) const override {
    return true;
  }

  void run(const Op& op, const Attributes& attributes, const DataRefs& inputs,
           const DataRefs& results) const override {
    Gpu& gpu = Gpu::of(results[0]->device);
    std::vector<Block*> blocks;
    for (const DataRefs* tensors : {&inputs, &results}) {
      for (const TensorData* data : *tensors)
        blocks.push_back(DeviceStorage::of(*data).block.get());
    }
    LaunchList list(results[0]->device, gpu.adapter.features, static_cast<int>(blocks.size()));
    const auto layouts = [](const DataRefs& tensors) {
      return map_each(tensors, [](const TensorData* data) { return &data->layout; });
    };
    add_launches(list, step_of(op, attributes, layouts(inputs), layouts(results)));

    const auto lock = gpu.lock();
    const auto scratch =
        map_each(list.scratch_bytes, [&](std::int64_t bytes) { return gpu.allocate(bytes); });
    for (const Memory::Lease& block : scratch) blocks.push_back(block.get());
    // What is about to be written may be a block that earlier commands still use.
    const auto is_in_use = [&](const Block* block) { return gpu.stream.is_in_use(*block); };
    if (std::ranges::any_of(std::span(blocks).subspan(inputs.size()), is_in_use))
      gpu.stream.barrier();
    for (Launch& launch : list.launches) record(gpu, launch, blocks);
  }
};

REEL_AT_START void register_vulkan() {
  register_backend("vulkan", new VulkanBackend);
  register_vulkan_devices([] { return map_each(adapters(), &Adapter::info); });
}

}  // namespace
}  // namespace reel::internal::vulkan
