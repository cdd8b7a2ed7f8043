#include "reel/training/parallel/process_group.h"

#include <algorithm>
#include <utility>

#include "reel/backends/devices.h"
#include "reel/core/base/fail.h"
#include "reel/core/dispatch/backend.h"
#include "reel/core/ops/slicing.h"
#include "reel/core/tensor/tensor_data.h"
#include "reel/training/parallel/collectives.h"
#include "reel/training/parallel/shard.h"

namespace reel {
namespace internal {
namespace {

class Alone final : public Transport {
 public:
  void sum(DType dtype, const std::byte* mine, std::byte* total, std::int64_t count) override {
    std::copy_n(mine, count * item_size(dtype), total);
  }
  void broadcast(std::byte* /*bytes*/, std::int64_t /*count*/) override {}
};

void check_operand(const ProcessGroup& group, const char* name, const Tensor& x) {
  const TensorType& type = readable_data(x, x.dtype(), name).layout;
  require_agreement(group, name, {to_text(name, " of ", type)});
}

// Instruction sets round differently, which would part the ranks' weights.
void agree_on_instruction_set(const ProcessGroup& group) {
  const Backend& cpu = backend_for(Device::cpu());
  std::vector<double> sets(group.size());
  sets[group.rank()] = cpu.instruction_set();
  cpu.limit_instruction_set(static_cast<int>(std::ranges::min(sum_over(group, sets))));
}

}  // namespace

ProcessGroup group_over(std::shared_ptr<Transport> transport) {
  ProcessGroup group;
  group.transport_ = std::move(transport);
  agree_on_instruction_set(group);
  return group;
}

Transport& transport_of(const ProcessGroup& group) { return *group.transport_; }

}  // namespace internal

using namespace internal;

ProcessGroup::ProcessGroup() : transport_(std::make_shared<Alone>()) {}

Device ProcessGroup::gpu() const {
  const std::vector<DeviceInfo> devices = vulkan_devices();
  const auto best = std::ranges::count(devices, devices.front().type, &DeviceInfo::type);
  return devices[local_rank() % best].device;
}

Tensor ProcessGroup::shard(const Tensor& batch) const {
  if (batch.rank() == 0) fail(ErrorKind::kShape, "shard: a tensor of rank 0 has no rows");
  const auto [first, count] = Shard(*this).of(batch.size(0));
  return slice(batch, 0, first, first + count);
}

Tensor ProcessGroup::sum(const Tensor& x) const {
  check_operand(*this, "ProcessGroup::sum", x);
  if (!x.is<float>() && !x.is<double>() && !x.is<std::int32_t>() && !x.is<std::int64_t>())
    fail(ErrorKind::kDTypeMismatch, "ProcessGroup::sum: takes f32, f64, i32 or i64, not ",
         x.dtype());
  return sum_over(*this, x);
}

Tensor ProcessGroup::broadcast(const Tensor& x) const {
  check_operand(*this, "ProcessGroup::broadcast", x);
  return first_ranks(*this, x);
}

}  // namespace reel
