#include "reel/core/dispatch/transfer.h"

#include "reel/core/dispatch/apply.h"
#include "reel/core/dispatch/batching.h"
#include "reel/core/dispatch/context.h"

namespace reel {
namespace internal {

REEL_EARLY const Op kTo({
    .name = "to",
    .attributes = {{"is_cpu", AttributeSpec::kFlag}, {"index", AttributeSpec::kInteger}},
    .linearity = Linearity::kJoint,
    .infer = [](const Call& call) -> Types { return {call.type(0)}; },
    .batch = batch_leading_axes,
    .moves_elements = true,
    .is_plan_only = true,
});

Device destination_of(const Attributes& attributes) {
  return attributes.flag(0) ? Device::cpu()
                            : Device::vulkan(static_cast<int>(attributes.integer(1)));
}

Tensor copy_to_device(const Tensor& x, Device device) {
  const TensorType& type = concrete_data(x, "to").layout;
  const RecorderScope unrecorded(nullptr);
  if (x.device().is_cpu())
    return copy_from_host(type.dtype, data_of(densify(x)).host(), type.count(), type.shape, device);
  const Tensor host = allocate_tensor(type, Device::cpu());
  copy_to_host(x, type.dtype, data_of(host).host(), type.count(), "to");
  return device.is_cpu() ? host : copy_to_device(host, device);
}

}  // namespace internal

Tensor Tensor::to(Device device) const {
  using namespace internal;
  if (this->device() == device) return *this;
  // A constant that a trace meets keeps its values, so that the program can still read them.
  const bool is_constant = is_tracing() && !data_of(*this).is_traced();
  const RecorderScope scope(is_constant ? nullptr : context.recorder);
  return apply(kTo, {*this}, {device.is_cpu(), std::int64_t{device.index()}});
}

}  // namespace reel
