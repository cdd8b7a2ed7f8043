// What the dispatcher asks of Vulkan.

#include "reel/core/dispatch/backend.h"

#include "reel/backends/vulkan/kernels/kernels.h"
#include "reel/backends/vulkan/runtime/gpu.h"

namespace reel::internal::vulkan {
namespace {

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

  void raise_late_errors(Device device, Lateness which) const override {
    Gpu& gpu = Gpu::of(device);
    const auto lock = gpu.lock();
    gpu.faults()->raise_pending(/*only_eager=*/which == Lateness::kUnguarded);
  }

  bool supports(const Call& call, Device device) const override {
    return vulkan::supports(call, Gpu::of(device).adapter.features);
  }

  bool accepts(const Op& op, std::size_t /*input*/, const Layout& layout) const override {
    return !find_kernel(op)->needs_dense_inputs || layout.is_dense();
  }

  void run(const Op& op, const Attributes& attributes, const DataRefs& inputs,
           const DataRefs& results) const override {
    Gpu::of(results[0]->device).eager.run(op, attributes, inputs, results);
  }
};

REEL_AT_START void register_vulkan() {
  register_backend("vulkan", new VulkanBackend);
  register_vulkan_devices(Gpu::list);
}

}  // namespace
}  // namespace reel::internal::vulkan
