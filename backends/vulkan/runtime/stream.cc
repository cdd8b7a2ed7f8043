#include "reel/backends/vulkan/runtime/stream.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <deque>

#include "reel/core/base/fail.h"

namespace reel::internal::vulkan {
namespace {

constexpr int kFrames = 4;

// A thread that sleeps on a fence takes some 30 microseconds to wake, which is 1% of this.
constexpr std::chrono::milliseconds kLongestPoll(3);

void poll(VkDevice device, VkFence fence) {
  const auto end = std::chrono::steady_clock::now() + kLongestPoll;
  while (vk.GetFenceStatus(device, fence) == VK_NOT_READY) {
    if (std::chrono::steady_clock::now() >= end) return;
  }
}

}  // namespace

Commands::Commands(const Adapter& adapter, VkDevice device, VkCommandBufferLevel level) {
  const VkCommandPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                     .queueFamilyIndex = adapter.queue_family};
  check(vk.CreateCommandPool(device, &info, nullptr, &pool), "make a command pool");
  const VkCommandBufferAllocateInfo wanted{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr,
                                           pool, level, 1};
  check(vk.AllocateCommandBuffers(device, &wanted, &buffer), "make a command buffer");
}

void record_barrier(VkCommandBuffer commands) {
  constexpr VkPipelineStageFlags kStages =
      VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
  constexpr VkAccessFlags kWrites = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
  const VkMemoryBarrier barrier{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, kWrites,
                                kWrites | VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT};
  vk.CmdPipelineBarrier(commands, kStages, kStages, 0, 1, &barrier, 0, nullptr, 0, nullptr);
}

Stream::Stream(const Adapter& adapter, VkDevice device, Memory& memory)
    : device_(device),
      most_work_(adapter.features.submission_work),
      polls_(!adapter.features.is_software) {
  vk.GetDeviceQueue(device, adapter.queue_family, 0, &queue_);
  for (int i = 0; i < kFrames; ++i) {
    Frame frame{{adapter, device, VK_COMMAND_BUFFER_LEVEL_PRIMARY},
                nullptr,
                memory.make(kStagingBytes, Memory::Kind::kUpload),
                memory.make(kStagingBytes, Memory::Kind::kDownload)};
    if (frame.uploads == nullptr || frame.downloads == nullptr)
      check(VK_ERROR_OUT_OF_DEVICE_MEMORY, "open the device");
    const VkFenceCreateInfo info{VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    check(vk.CreateFence(device, &info, nullptr, &frame.fence), "make a fence");
    frames_.push_back(frame);
  }
}

void Stream::check_open() const {
  if (!closed_.empty()) fail(ErrorKind::kDevice, closed_);
}

void Stream::ensure(VkResult result, const char* action) {
  try {
    check(result, action);
  } catch (const Error& error) {
    close(error.what());
    throw;
  }
}

void Stream::wait(Frame& frame) {
  if (!frame.is_pending) return;
  if (polls_) poll(device_, frame.fence);
  ensure(vk.WaitForFences(device_, 1, &frame.fence, VK_TRUE, UINT64_MAX), "finish its work");
  ensure(vk.ResetFences(device_, 1, &frame.fence), "finish its work");
  frame.is_pending = false;
}

VkCommandBuffer Stream::commands() {
  const Commands& commands = current().commands;
  if (!is_recording_) {
    wait(current());
    ensure(vk.ResetCommandPool(device_, commands.pool, 0), "record");
    const VkCommandBufferBeginInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                        .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    ensure(vk.BeginCommandBuffer(commands.buffer, &info), "record");
    is_recording_ = true;
  }
  is_idle_ = false;
  return commands.buffer;
}

void Stream::barrier() {
  if (!is_idle_) record_barrier(commands());
  is_idle_ = true;
  ++interval_;
}

void Stream::submit() {
  if (!is_recording_) return;
  Frame& frame = current();
  if (downloaded_ > 0) {
    const VkMemoryBarrier to_host{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr,
                                  VK_ACCESS_TRANSFER_WRITE_BIT, VK_ACCESS_HOST_READ_BIT};
    vk.CmdPipelineBarrier(frame.commands.buffer, VK_PIPELINE_STAGE_TRANSFER_BIT,
                          VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &to_host, 0, nullptr, 0, nullptr);
  }
  ensure(vk.EndCommandBuffer(frame.commands.buffer), "record");
  const VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                          .commandBufferCount = 1,
                          .pCommandBuffers = &frame.commands.buffer};
  ensure(vk.QueueSubmit(queue_, 1, &info, frame.fence), "submit work");
  frame.is_pending = true;
  is_recording_ = false;
  uploaded_ = downloaded_ = launches_ = 0;
  work_ = 0;
  ++serial_;
}

void Stream::expect_work(double work) {
  if (work_ > 0 && work_ + work > most_work_) submit();
  work_ += work;
}

void Stream::finish() {
  submit();
  for (Frame& frame : frames_) wait(frame);
}

std::int64_t Stream::reserve(std::int64_t& used, std::int64_t bytes) {
  if (used + bytes > kStagingBytes) submit();
  commands();
  return std::exchange(used, used + (bytes + 15) / 16 * 16);
}

VkDeviceAddress Stream::stage(std::span<const std::uint32_t> words, double work) {
  expect_work(work);
  const std::int64_t offset = reserve(uploaded_, static_cast<std::int64_t>(words.size_bytes()));
  work_ = std::max(work_, work);
  std::memcpy(current().uploads->host + offset, words.data(), words.size_bytes());
  return current().uploads->address + offset;
}

// Each full frame is submitted as the next begins, so the device copies while the host does.
void Stream::upload(const void* from, Block& to, std::int64_t offset, std::int64_t bytes) {
  if (is_in_use(to)) barrier();
  mark_written(to);
  for (std::int64_t done = 0; done < bytes; done += kStagingBytes) {
    const std::int64_t part = std::min(bytes - done, kStagingBytes);
    const std::int64_t place = reserve(uploaded_, part);
    std::memcpy(current().uploads->host + place, static_cast<const std::byte*>(from) + done, part);
    const VkBufferCopy region(place, offset + done, part);
    vk.CmdCopyBuffer(commands(), current().uploads->buffer, to.buffer, 1, &region);
  }
}

void Stream::clear(Block& block) {
  barrier();
  vk.CmdFillBuffer(commands(), block.buffer, 0, VK_WHOLE_SIZE, 0);
  barrier();
}

void Stream::copy(Place from, Place to, std::int64_t bytes) {
  if (bytes == 0) return;
  barrier();
  mark_read(*from.block);
  mark_written(*to.block);
  const VkBufferCopy region(from.offset, to.offset, bytes);
  vk.CmdCopyBuffer(commands(), from.block->buffer, to.block->buffer, 1, &region);
}

Stream::Ticket Stream::request(Block& from, std::int64_t offset, std::int64_t bytes) {
  if (is_being_written(from)) barrier();
  mark_read(from);
  const VkBufferCopy region(offset, reserve(downloaded_, bytes), bytes);
  vk.CmdCopyBuffer(commands(), from.buffer, current().downloads->buffer, 1, &region);
  return {serial_, static_cast<std::int64_t>(region.dstOffset)};
}

const std::byte* Stream::collect(const Ticket& ticket) {
  if (ticket.frame + kFrames <= serial_) return nullptr;
  if (ticket.frame == serial_) submit();
  Frame& frame = frames_[ticket.frame % kFrames];
  wait(frame);
  return frame.downloads->host + ticket.offset;
}

void Stream::download(Block& from, std::int64_t offset, std::int64_t bytes, void* to,
                      absl::FunctionRef<void()> when_started) {
  const auto size_at = [&](std::int64_t start) { return std::min(bytes - start, kStagingBytes); };
  std::deque<Ticket> under_way;
  for (std::int64_t asked = 0, done = 0; done < bytes; done += kStagingBytes) {
    for (; asked < bytes && std::ssize(under_way) < kFrames - 1; asked += kStagingBytes) {
      under_way.push_back(request(from, offset + asked, size_at(asked)));
      submit();
      if (asked == 0) when_started();
    }
    std::memcpy(static_cast<std::byte*>(to) + done, collect(under_way.front()), size_at(done));
    under_way.pop_front();
  }
}

}  // namespace reel::internal::vulkan
