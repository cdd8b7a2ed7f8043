#include "reel/core/dispatch/backend.h"

#include "reel/core/tensor/per_device.h"

namespace reel::internal {
namespace {

constinit PerDevice<Backend> backends;

}  // namespace

void register_backend(Device device, const Backend* backend) { backends.add(device, backend); }

const Backend& backend_for(Device device) { return backends[device]; }

}  // namespace reel::internal
