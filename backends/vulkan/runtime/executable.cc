// Compiled code on Vulkan: a command buffer that is recorded once. The addresses that its shaders
// use are in device memory, and a call rewrites those that have changed.

#include <algorithm>

#include "reel/backends/vulkan/runtime/gpu.h"
#include "reel/backends/vulkan/runtime/schedule.h"
#include "reel/backends/vulkan/runtime/timestamps.h"
#include "reel/core/base/map_each.h"

namespace reel::internal::vulkan {
namespace {

// A result up to this size, such as a loss, is sent to the host without being asked for.
constexpr std::int64_t kLargestPrefetch = 1024;
// More changed addresses than this are cheaper to upload together.
constexpr std::size_t kMostPatches = 32;

class VulkanExecutable final : public Executable {
 public:
  explicit VulkanExecutable(const Plan& plan) : gpu_(Gpu::of(plan.device)) {
    const Schedule schedule(plan, gpu_.adapter.features);
    can_fail_ = schedule.can_fail;
    for (const Buffer& buffer : plan.buffers) {
      if (buffer.kind != Buffer::Kind::kTemporary) bindings_.push_back({buffer.kind});
    }
    for (const Step& step : plan.steps) {
      for (const Operand& result : step.results)
        writes_variables_ |= plan.buffers[result.buffer].kind == Buffer::Kind::kVariable;
    }

    const auto lock = gpu_.lock();
    arena_ = gpu_.allocate(schedule.arena.bytes);
    arena_bytes_ = schedule.arena.bytes;
    for (const Schedule::Stage& stage : schedule.stages) {
      for (const Schedule::Group& batch : stage) {
        batches_.push_back({add_records(batch, schedule), map_each(batch, &Launch::step),
                            !batches_.empty() && &batch == stage.data()});
      }
    }
    table_ = gpu_.allocate(record_bytes());
    gpu_.stream.upload(records_.data(), *table_, 0, record_bytes());
    for (Recorded& batch : batches_) batch.dispatch.records += table_->address;
    record();
  }

  ~VulkanExecutable() override {
    try {
      const auto lock = gpu_.lock();
      gpu_.stream.finish();
      vk.DestroyCommandPool(gpu_.device, commands_.pool, nullptr);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a closed device is left alone.
    }
  }

  VulkanExecutable(const VulkanExecutable&) = delete;
  VulkanExecutable& operator=(const VulkanExecutable&) = delete;

  void run(std::span<const TensorData* const> bound) const override {
    const auto lock = gpu_.lock();
    bind(bound);
    gpu_.stream.barrier();
    vk.CmdExecuteCommands(gpu_.stream.commands(), 1, &commands_.buffer);
    submit(bound);
  }

  // The steps that share a dispatch share its time.
  std::vector<StepTime> run_timed(std::span<const TensorData* const> bound) const override {
    const auto lock = gpu_.lock();
    Timestamps clock(gpu_, batches_.size() + 1);
    bind(bound);
    gpu_.stream.barrier();
    clock.stamp();
    for (const Recorded& batch : batches_) {
      gpu_.pipelines.record(gpu_.stream.commands(), batch.dispatch);
      gpu_.stream.barrier();
      clock.stamp();
    }
    submit(bound);
    const std::vector<double> moments = clock.read();
    std::vector<StepTime> times;
    for (std::size_t i = 0; i < batches_.size(); ++i) {
      int lane = 0;
      for (const int step : batches_[i].steps)
        times.push_back({step, lane++, moments[i], moments[i + 1]});
    }
    return times;
  }

  std::int64_t arena_bytes() const override { return arena_bytes_; }

 private:
  struct Recorded {
    Dispatch dispatch;
    std::vector<int> steps;
    bool follows_barrier;
  };

  // A buffer that each call gives, and the words of the records that hold its address.
  struct Binding {
    Buffer::Kind kind;
    std::vector<std::size_t> words;
    VkDeviceAddress address = 0;
  };

  std::int64_t record_bytes() const { return std::ssize(records_) * 4; }

  // The dispatch's address is yet to have the table's added.
  Dispatch add_records(const Schedule::Group& batch, const Schedule& schedule) {
    Dispatch dispatch{gpu_.pipelines.find(batch[0].source),
                      static_cast<VkDeviceAddress>(record_bytes()),
                      static_cast<std::uint32_t>(batch.size()), 0};
    for (const Launch& launch : batch) {
      const std::size_t start = records_.size();
      records_.insert(records_.end(), launch.record.begin(), launch.record.end());
      records_[start + Launch::kFirstGroup] =
          std::exchange(dispatch.groups, dispatch.groups + launch.groups);
      for (const Access& access : launch.accesses) {
        if (access.buffer < std::ssize(bindings_)) {
          bindings_[access.buffer].words.push_back(start + access.word);
        } else {
          write_address(&records_[start + access.word],
                        arena_->address + schedule.arena.offsets[access.buffer]);
        }
      }
    }
    return dispatch;
  }

  void record() {
    const VkCommandBufferInheritanceInfo nothing{VK_STRUCTURE_TYPE_COMMAND_BUFFER_INHERITANCE_INFO};
    const VkCommandBufferBeginInfo info{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, nullptr,
                                        VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT, &nothing};
    commands_ = Commands(gpu_.adapter, gpu_.device, VK_COMMAND_BUFFER_LEVEL_SECONDARY);
    check(vk.BeginCommandBuffer(commands_.buffer, &info), "record a plan");
    for (const Recorded& batch : batches_) {
      if (batch.follows_barrier) record_barrier(commands_.buffer);
      gpu_.pipelines.record(commands_.buffer, batch.dispatch);
    }
    check(vk.EndCommandBuffer(commands_.buffer), "record a plan");
  }

  void bind(std::span<const TensorData* const> bound) const {
    SmallVector<std::size_t, kMostPatches> changed;
    for (std::size_t i = 0; i < bound.size(); ++i) {
      const VkDeviceAddress address =
          DeviceStorage::of(*bound[i]).block->address + bound[i]->layout.byte_offset();
      if (std::exchange(bindings_[i].address, address) == address) continue;
      for (const std::size_t word : bindings_[i].words) write_address(&records_[word], address);
      changed.append(bindings_[i].words.begin(), bindings_[i].words.end());
    }
    Stream& stream = gpu_.stream;
    if (changed.size() > kMostPatches)
      return stream.upload(records_.data(), *table_, 0, record_bytes());
    if (stream.is_in_use(*table_)) stream.barrier();
    for (const std::size_t word : changed) {
      vk.CmdUpdateBuffer(stream.commands(), table_->buffer, word * 4, sizeof(VkDeviceAddress),
                         &records_[word]);
    }
  }

  void submit(std::span<const TensorData* const> bound) const {
    if (can_fail_) gpu_.note_risk(/*is_eager=*/!writes_variables_);
    gpu_.stream.barrier();
    for (std::size_t i = 0; i < bound.size(); ++i) {
      const std::int64_t bytes = bound[i]->layout.bytes();
      if (bindings_[i].kind == Buffer::Kind::kVariable)
        DeviceStorage::of(*bound[i]).prefetch.reset();
      if (bindings_[i].kind == Buffer::Kind::kOutput && bytes > 0 && bytes <= kLargestPrefetch)
        gpu_.prefetch(*bound[i]);
    }
    gpu_.stream.submit();
  }

  Gpu& gpu_;
  std::vector<Recorded> batches_;
  std::int64_t arena_bytes_;
  Memory::Lease arena_;
  Memory::Lease table_;
  Commands commands_;
  bool can_fail_;
  bool writes_variables_ = false;
  // As the table will be once the stream has run. The device's lock guards them.
  mutable std::vector<std::uint32_t> records_;
  mutable std::vector<Binding> bindings_;
};

REEL_AT_START void register_vulkan_plans() { register_executable<VulkanExecutable>("vulkan"); }

}  // namespace
}  // namespace reel::internal::vulkan
