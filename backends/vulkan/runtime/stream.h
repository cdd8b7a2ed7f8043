#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "reel/backends/vulkan/runtime/memory.h"

namespace reel::internal::vulkan {

// A command buffer in a pool of its own.
struct Commands {
  Commands() = default;
  Commands(const Adapter& adapter, VkDevice device, VkCommandBufferLevel level);

  VkCommandPool pool = nullptr;
  VkCommandBuffer buffer = nullptr;
};

// Makes every earlier command finish, and its writes visible, before any later one starts.
void record_barrier(VkCommandBuffer commands);

// A device's commands, in order. They gather in one of a ring of frames, each with a command buffer
// and staging memory both ways. The host waits only for a value, or for a frame to come round.
class Stream {
 public:
  static constexpr std::int64_t kStagingBytes = std::int64_t{4} << 20;

  // Where a copy for the host will be.
  struct Ticket {
    std::uint64_t frame;
    std::int64_t offset;
  };

  Stream(const Adapter& adapter, VkDevice device, Memory& memory);

  VkCommandBuffer commands();

  // What the commands since the last barrier do with a block. One that conflicts needs another.
  bool is_in_use(const Block& block) const {
    return is_being_read(block) || is_being_written(block);
  }
  bool is_being_read(const Block& block) const { return block.read_in == interval_; }
  bool is_being_written(const Block& block) const { return block.written_in == interval_; }
  void mark_read(Block& block) const { block.read_in = interval_; }
  void mark_written(Block& block) const { block.written_in = interval_; }
  void barrier();

  // A copy of some words that the next command can read, which is to do this much work. It may
  // start a new frame.
  VkDeviceAddress stage(std::span<const std::uint32_t> words, double work);
  void upload(const void* from, Block& to, std::int64_t offset, std::int64_t bytes);
  // Fills a block with zeros, after all that comes before and before all that follows.
  void clear(Block& block);
  // A copy within the device, which waits for all before it.
  void copy(Place from, Place to, std::int64_t bytes);
  // Starts a copy of at most kStagingBytes.
  Ticket request(Block& from, std::int64_t offset, std::int64_t bytes);
  // Waits for one. Null if its frame has since been used again.
  const std::byte* collect(const Ticket& ticket);
  // Copies any number of bytes to the host. The device fills the next parts of the staging memory
  // while the host empties one. `when_started` is called once the first has been asked for.
  void download(Block& from, std::int64_t offset, std::int64_t bytes, void* to,
                absl::FunctionRef<void()> when_started);

  // Says that commands with this much work come next. Earlier ones are submitted first, if both
  // would be too much for one submission.
  void expect_work(double work);

  // Counts an eager launch, and gives how many are waiting to be submitted.
  int count_launch() { return ++launches_; }
  void submit();
  void finish();

  // Once it is closed, nothing more reaches the driver, and every use throws this.
  void close(std::string reason) { closed_ = std::move(reason); }
  void check_open() const;

 private:
  struct Frame {
    Commands commands;
    VkFence fence;
    Block* uploads;
    Block* downloads;
    bool is_pending = false;
  };

  Frame& current() { return frames_[serial_ % frames_.size()]; }
  // The offset of room in the current frame, of which `used` is taken.
  std::int64_t reserve(std::int64_t& used, std::int64_t bytes);
  void wait(Frame& frame);
  // A failure here leaves the order of commands unknown, so it closes the stream.
  void ensure(VkResult result, const char* action);

  VkDevice device_;
  double most_work_;
  bool polls_;  // A software driver needs the core that polling would take.
  VkQueue queue_ = nullptr;
  std::vector<Frame> frames_;
  std::uint64_t serial_ = 0;    // Counts frames.
  std::uint64_t interval_ = 1;  // Counts barriers.
  bool is_recording_ = false;
  bool is_idle_ = true;  // Whether nothing has been recorded since the last barrier.
  std::int64_t uploaded_ = 0;
  std::int64_t downloaded_ = 0;
  int launches_ = 0;
  double work_ = 0;
  std::string closed_;
};

}  // namespace reel::internal::vulkan
