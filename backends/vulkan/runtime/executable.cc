// Compiled code on Vulkan: a Program, and the memory of its arena.

#include <algorithm>
#include <numeric>

#include "reel/backends/vulkan/runtime/program.h"

namespace reel::internal::vulkan {
namespace {

// A result up to this size, such as a loss, is sent to the host without being asked for.
constexpr std::int64_t kLargestPrefetch = 1024;

class VulkanExecutable final : public Executable {
 public:
  VulkanExecutable(const Plan& plan, std::any& shared)
      : gpu_(Gpu::of(plan.device)),
        program_(gpu_, plan, SmallVector<bool, 8>(plan.buffers.size(), true)) {
    for (const Buffer& buffer : plan.buffers) {
      if (buffer.kind != Buffer::Kind::kTemporary) kinds_.push_back(buffer.kind);
    }
    for (const Step& step : plan.steps) {
      for (const Operand& result : step.results)
        writes_variables_ |= plan.buffers[result.buffer].kind == Buffer::Kind::kVariable;
    }
    const auto lock = gpu_.lock();
    program_.record(share_arena(shared));
  }

  ~VulkanExecutable() override {
    try {
      const auto lock = gpu_.lock();
      gpu_.stream.finish();
      program_.release();
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a closed device is left alone.
    }
  }

  VulkanExecutable(const VulkanExecutable&) = delete;
  VulkanExecutable& operator=(const VulkanExecutable&) = delete;

  void run(std::span<const TensorData* const> bound) const override {
    const auto lock = gpu_.lock();
    call(bound, [&](std::span<const Place> places) { program_.enqueue(places); });
  }

  // The steps that share a dispatch share its time.
  std::vector<StepTime> run_timed(std::span<const TensorData* const> bound) const override {
    const auto lock = gpu_.lock();
    const std::vector<std::vector<int>> groups = program_.timed_steps();
    Timestamps clock(gpu_, groups.size() + 1);
    call(bound, [&](std::span<const Place> places) { program_.enqueue_timed(places, clock); });

    const std::vector<double> moments = clock.read();
    std::vector<StepTime> times;
    for (std::size_t i = 0; i < groups.size(); ++i) {
      int lane = 0;
      for (const int step : groups[i]) times.push_back({step, lane++, moments[i], moments[i + 1]});
    }
    return times;
  }

  std::int64_t arena_bytes() const override {
    return std::reduce(program_.block_bytes().begin(), program_.block_bytes().end());
  }

 private:
  // Recorded commands hold their arena's addresses. So for each block, a plan takes the latest one
  // of its function if that is large enough, and otherwise makes one with some room for the next.
  std::vector<Place> share_arena(std::any& shared) {
    using Latest = std::vector<std::weak_ptr<Block>>;
    Latest& latest = shared.has_value() ? std::any_cast<Latest&>(shared) : shared.emplace<Latest>();
    latest.resize(std::max(latest.size(), program_.block_bytes().size()));
    std::vector<Place> places;
    for (const std::int64_t bytes : program_.block_bytes()) {
      std::shared_ptr<Block> block = latest[places.size()].lock();
      if (!block || block->bytes < bytes) {
        const std::int64_t ample = block ? block->bytes / 4 * 5 : 0;
        latest[places.size()] = block = gpu_.allocate(
            std::max(bytes, std::min(ample, gpu_.adapter.features.largest_allocation)));
      }
      places.push_back({arena_.emplace_back(std::move(block)).get(), 0});
    }
    return places;
  }

  static Place place_of(const TensorData& data) {
    return {DeviceStorage::of(data).block.get(), data.layout.byte_offset()};
  }

  // The shaders take every buffer to be aligned for vector loads. So a view that is not goes
  // through a block of its own, and back again if it is a Variable's.
  void call(std::span<const TensorData* const> bound,
            absl::FunctionRef<void(std::span<const Place>)> enqueue) const {
    SmallVector<Place, 512> places;
    std::vector<std::pair<std::size_t, Memory::Lease>> copies;
    for (const TensorData* data : bound) {
      gpu_.vouch_for(*data);
      Place place = place_of(*data);
      if (place.offset % kQuadAlignment != 0) {
        copies.emplace_back(places.size(), gpu_.allocate(data->layout.bytes()));
        const Place own{copies.back().second.get(), 0};
        gpu_.stream.copy(std::exchange(place, own), own, data->layout.bytes());
      }
      places.push_back(place);
    }
    enqueue(places);
    for (const auto& [i, block] : copies) {
      if (writes_variables_ && kinds_[i] == Buffer::Kind::kVariable)
        gpu_.stream.copy(places[i], place_of(*bound[i]), bound[i]->layout.bytes());
    }
    submit(bound);
  }

  void submit(std::span<const TensorData* const> bound) const {
    if (program_.can_fail()) gpu_.faults()->note_risk(/*is_eager=*/!writes_variables_);
    gpu_.stream.barrier();
    for (std::size_t i = 0; i < bound.size(); ++i) {
      if (kinds_[i] == Buffer::Kind::kVariable) DeviceStorage::of(*bound[i]).prefetch.reset();
      if (kinds_[i] != Buffer::Kind::kOutput) continue;
      gpu_.note_result(*bound[i]);
      const std::int64_t bytes = bound[i]->layout.bytes();
      if (bytes > 0 && bytes <= kLargestPrefetch) gpu_.prefetch(*bound[i]);
    }
    gpu_.stream.submit();
  }

  Gpu& gpu_;
  mutable Program program_;          // The device's lock guards it.
  std::vector<Buffer::Kind> kinds_;  // Of the buffers that a call gives.
  bool writes_variables_ = false;
  std::vector<std::shared_ptr<Block>> arena_;
};

REEL_AT_START void register_vulkan_plans() { register_executable<VulkanExecutable>("vulkan"); }

}  // namespace
}  // namespace reel::internal::vulkan
