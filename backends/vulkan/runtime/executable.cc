// Compiled code on Vulkan: a Program, and the memory of its arena.

#include "reel/backends/vulkan/runtime/program.h"

namespace reel::internal::vulkan {
namespace {

// A result up to this size, such as a loss, is sent to the host without being asked for.
constexpr std::int64_t kLargestPrefetch = 1024;

class VulkanExecutable final : public Executable {
 public:
  VulkanExecutable(const Plan& plan, std::any& shared)
      : gpu_(Gpu::of(plan.device)), program_(gpu_, plan) {
    for (const Buffer& buffer : plan.buffers) {
      if (buffer.kind != Buffer::Kind::kTemporary) kinds_.push_back(buffer.kind);
    }
    for (const Step& step : plan.steps) {
      for (const Operand& result : step.results)
        writes_variables_ |= plan.buffers[result.buffer].kind == Buffer::Kind::kVariable;
    }
    const auto lock = gpu_.lock();
    arena_ = shared_arena(shared);
    program_.record({arena_.get(), 0});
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
    program_.enqueue(places_of(bound));
    submit(bound);
  }

  // The steps that share a dispatch share its time.
  std::vector<StepTime> run_timed(std::span<const TensorData* const> bound) const override {
    const auto lock = gpu_.lock();
    const std::vector<std::vector<int>> groups = program_.timed_steps();
    Timestamps clock(gpu_, groups.size() + 1);
    program_.enqueue_timed(places_of(bound), clock);
    submit(bound);

    const std::vector<double> moments = clock.read();
    std::vector<StepTime> times;
    for (std::size_t i = 0; i < groups.size(); ++i) {
      int lane = 0;
      for (const int step : groups[i]) times.push_back({step, lane++, moments[i], moments[i + 1]});
    }
    return times;
  }

  std::int64_t arena_bytes() const override { return program_.arena_bytes(); }

 private:
  // Recorded commands hold their arena's address. So a plan takes the latest arena of its function
  // if that is large enough, and otherwise makes one with some room for the next.
  std::shared_ptr<Block> shared_arena(std::any& shared) const {
    std::shared_ptr<Block> latest =
        shared.has_value() ? std::any_cast<std::weak_ptr<Block>>(shared).lock() : nullptr;
    const std::int64_t bytes = program_.arena_bytes();
    if (latest && latest->bytes >= bytes) return latest;
    std::shared_ptr<Block> made =
        gpu_.allocate(latest ? std::max(bytes, latest->bytes / 4 * 5) : bytes);
    shared = std::weak_ptr(made);
    return made;
  }

  static SmallVector<Place, 512> places_of(std::span<const TensorData* const> bound) {
    SmallVector<Place, 512> places;
    for (const TensorData* data : bound)
      places.push_back({DeviceStorage::of(*data).block.get(), data->layout.byte_offset()});
    return places;
  }

  void submit(std::span<const TensorData* const> bound) const {
    if (program_.can_fail()) gpu_.note_risk(/*is_eager=*/!writes_variables_);
    gpu_.stream.barrier();
    for (std::size_t i = 0; i < bound.size(); ++i) {
      const std::int64_t bytes = bound[i]->layout.bytes();
      if (kinds_[i] == Buffer::Kind::kVariable) DeviceStorage::of(*bound[i]).prefetch.reset();
      if (kinds_[i] == Buffer::Kind::kOutput && bytes > 0 && bytes <= kLargestPrefetch)
        gpu_.prefetch(*bound[i]);
    }
    gpu_.stream.submit();
  }

  Gpu& gpu_;
  mutable Program program_;          // The device's lock guards it.
  std::vector<Buffer::Kind> kinds_;  // Of the buffers that a call gives.
  bool writes_variables_ = false;
  std::shared_ptr<Block> arena_;
};

REEL_AT_START void register_vulkan_plans() { register_executable<VulkanExecutable>("vulkan"); }

}  // namespace
}  // namespace reel::internal::vulkan
