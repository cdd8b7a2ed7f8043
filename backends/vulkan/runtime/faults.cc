#include "reel/backends/vulkan/runtime/faults.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "reel/backends/vulkan/codegen/launch.h"
#include "reel/core/ir/primitives.h"

namespace reel::internal::vulkan {
namespace {

// What a shader leaves when it meets a bad index: see `checked_index` in kernels/indexing.cc.
// `add_matrix_check` in kernels/factors.cc says what it means by the same words.
struct Fault {
  std::int64_t index;
  std::int32_t extent;
  std::uint32_t op;  // Its number plus 1, or 0 if there is no fault.
  std::array<std::int32_t, kMostFaultAxes> shape;

  static Fault at(const std::byte* bytes) {
    Fault fault{};
    std::memcpy(&fault, bytes, sizeof fault);
    return fault;
  }

  [[noreturn]] void raise() const {
    if (op - 1 == kCheckMatrices.index())
      fail_matrix(index >> 32, {shape.begin(), shape.begin() + extent},
                  static_cast<std::int32_t>(index));
    const std::vector<const Op*> ops = Op::all();
    fail_index(**std::ranges::find(ops, op - 1, &Op::index), index, extent);
  }
};
static_assert(sizeof(Fault) == FaultRecord::kBytes);

}  // namespace

FaultRecord::FaultRecord(Stream& stream, Memory::Lease block)
    : stream_(stream), block_(std::move(block)) {
  stream_.clear(*block_);
}

void FaultRecord::note_risk(bool is_eager) {
  ++risks_;
  if (is_eager) last_eager_ = risks_;
  stream_.mark_written(*block_);
}

std::optional<FaultRecord::Report> FaultRecord::request() {
  if (is_settled(risks_)) return {};
  return Report{stream_.request(*block_, 0, kBytes), risks_};
}

void FaultRecord::settle_if_sound(const Report& report) {
  const std::byte* bytes = stream_.collect(report.ticket);
  if (bytes != nullptr && Fault::at(bytes).op == 0) settled_ = std::max(settled_, report.risks);
}

void FaultRecord::raise(const Report& report) {
  const Fault found = Fault::at(stream_.collect(report.ticket));
  settled_ = risks_;
  if (found.op == 0) return;
  stream_.clear(*block_);
  found.raise();
}

void FaultRecord::raise_pending(bool only_eager) {
  if (!is_settled(only_eager ? last_eager_ : risks_))
    raise({stream_.request(*block_, 0, kBytes), risks_});
}

void FaultRecord::vouch_for(std::uint64_t risk) {
  if (is_settled(risk)) return;
  const Fault found = Fault::at(stream_.collect(stream_.request(*block_, 0, kBytes)));
  if (found.op != 0) found.raise();
  settled_ = risks_;
}

}  // namespace reel::internal::vulkan
