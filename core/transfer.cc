// Moving a tensor between devices. It is no op of a graph, since a plan runs on one device.

#include "reel/core/batching.h"
#include "reel/core/history.h"
#include "reel/core/no_grad.h"
#include "reel/core/recorder.h"

namespace reel {

using namespace internal;

namespace {

Tensor copy_to_device(const Tensor& x, Device device) {
  if (data_of(x).is_traced() && is_tracing()) {
    fail(ErrorKind::kTrace,
         "to: a compiled function runs on one device, so it cannot move a tensor from ", x.device(),
         " to ", device, "; move it before the call");
  }
  const TensorType& type = concrete_data(x, "to").layout;
  if (x.device().is_cpu()) {
    return copy_from_host(type.dtype, data_of(densify(x)).host(), type.count(), type.shape, device);
  }
  const Tensor host = allocate_tensor(type, Device::cpu());
  copy_to_host(x, type.dtype, data_of(host).host(), type.count(), "to");
  return host.to(device);
}

}  // namespace

Tensor Tensor::to(Device device) const {
  const Device source = this->device();
  if (source == device) return *this;
  const BatchLevel* level = innermost_level({this, 1}, "to");
  Tensor moved = level != nullptr
                     ? without_history(as_example(*level, as_batch(*level, *this).to(device)))
                     : copy_to_device(*this, device);
  if (!has_history(*this) || !GradMode::enabled()) return moved;
  return CustomEntry::attach({this, 1}, moved, [source](const Entry&, const Tensor& d, auto) {
    return Tensors{d.to(source)};
  });
}

}  // namespace reel
