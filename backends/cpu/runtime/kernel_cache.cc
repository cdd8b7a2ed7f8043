#include "reel/backends/cpu/runtime/kernel_cache.h"

#include <algorithm>
#include <array>
#include <bit>

#include "reel/backends/cpu/isa.h"
#include "reel/backends/cpu/loops/loop_kernel.h"
#include "reel/backends/cpu/runtime/kernel_table.h"
#include "reel/core/base/platform/per_thread.h"

namespace reel::internal::cpu {
namespace {

Ref<Kernel> make_eager_kernel(const KernelCall& call) {
  if (!is_loop(call.op.kind)) return make_op_kernel(call);
  return make_step_kernel(step_of(call.op, call.attributes, call.inputs, call.results));
}

// All that a kernel is made from, as a list of words. One that does not fit is not kept.
class Key {
 public:
  explicit Key(const KernelCall& call) {
    std::size_t length = 1;
    for (const Attribute& attribute : call.attributes) {
      const Shape* list = std::get_if<Shape>(&attribute);
      length += 2 + (list != nullptr ? list->size() : 0);
    }
    for (const Layout* input : call.inputs) length += 1 + 2 * input->shape.size();
    if (length > words_.size()) return;

    std::int64_t* next = words_.data();
    *next++ =
        static_cast<std::int64_t>(call.op.index()) << 8 | static_cast<std::int64_t>(active_isa());
    for (const Attribute& attribute : call.attributes) {
      *next++ = static_cast<std::int64_t>(attribute.index());
      std::visit([&](const auto& value) { write(value, next); }, attribute);
    }
    for (const Layout* input : call.inputs) {
      *next++ = std::ssize(input->shape) << 8 | static_cast<std::int64_t>(input->dtype);
      for (std::size_t axis = 0; axis < input->shape.size(); ++axis) {
        *next++ = input->shape[axis];
        *next++ = input->strides[axis];
      }
    }
    length_ = length;
  }

  std::span<const std::int64_t> words() const { return {words_.data(), length_}; }

 private:
  static void write(const Shape& list, std::int64_t*& next) {
    *next++ = std::ssize(list);
    for (const std::int64_t entry : list) *next++ = entry;
  }
  static void write(const Body& /*body*/, std::int64_t*& /*next*/) {}  // No kernel has one.
  static void write(double value, std::int64_t*& next) {
    *next++ = std::bit_cast<std::int64_t>(value);
  }
  static void write(auto value, std::int64_t*& next) { *next++ = static_cast<std::int64_t>(value); }

  std::array<std::int64_t, 64> words_;
  std::size_t length_ = 0;
};

struct Slot {
  SmallVector<std::int64_t, 12> key;
  Ref<Kernel> kernel;
};

constexpr int kSlotBits = 10;
using Slots = std::array<Slot, 1 << kSlotBits>;

}  // namespace

void run_eagerly(const KernelCall& call, Buffers buffers) {
  const Key key(call);
  const std::span<const std::int64_t> words = key.words();
  // What a user's op gives is up to its shape rule, which need not answer the same twice.
  if (words.empty() || call.op.run_on_host != nullptr) return make_eager_kernel(call)->run(buffers);

  std::uint64_t hash = 0;
  for (const std::int64_t word : words)
    hash = std::rotl(hash, 7) + static_cast<std::uint64_t>(word);
  constexpr std::uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
  Slot& slot = per_thread<Slots>()[(hash ^ hash >> 32) * kGoldenRatio >> (64 - kSlotBits)];
  if (!std::ranges::equal(slot.key, words, [](auto a, auto b) { return a == b; }))
    slot = {{words.begin(), words.end()}, make_eager_kernel(call)};
  slot.kernel->run(buffers);
}

}  // namespace reel::internal::cpu
