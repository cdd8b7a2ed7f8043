// Moving a tensor between devices. It is no op of a graph, since a plan runs on one device.

#include "reel/core/dispatch/batching.h"
#include "reel/core/dispatch/context.h"
#include "reel/core/dispatch/history.h"
#include "reel/core/dispatch/no_grad.h"

namespace reel {

using namespace internal;

namespace {

Tensor copy_to_device(const Tensor& x, Device device) {
  if (data_of(x).is_traced() && is_tracing()) {
    fail(ErrorKind::kTrace,
         "to: a compiled function runs on one device, so it cannot move a tensor from ", x.device(),
         " to ", device, "; move it before the call");
  }
  Recorder* recorder = context.recorder;
  const TensorType& type = concrete_data(x, "to").layout;
  // A Tape hears of one move, and not of the read that it is made of.
  const RecorderScope unrecorded(nullptr);
  Tensor moved;
  if (x.device().is_cpu()) {
    moved =
        copy_from_host(type.dtype, data_of(densify(x)).host(), type.count(), type.shape, device);
  } else {
    const Tensor host = allocate_tensor(type, Device::cpu());
    copy_to_host(x, type.dtype, data_of(host).host(), type.count(), "to");
    moved = host.to(device);
  }
  if (recorder != nullptr) recorder->note_move(x, moved);
  return moved;
}

}  // namespace

Tensor Tensor::to(Device device) const {
  const Device source = this->device();
  if (source == device) return *this;
  const BatchLevel* level = innermost_level({this, 1}, "to");
  Tensor moved = level != nullptr
                     ? without_history(as_example(*level, as_batch(*level, *this).to(device)))
                     : copy_to_device(*this, device);
  if (!has_history(*this) || !context.keeps_history) return moved;
  return CustomEntry::attach({this, 1}, moved, [source](const Entry&, const Tensor& d, auto) {
    return Tensors{d.to(source)};
  });
}

}  // namespace reel
