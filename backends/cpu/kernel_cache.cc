#include "reel/backends/cpu/kernel_cache.h"

#include <array>
#include <bit>
#include <memory>

#include "reel/backends/cpu/loop_kernel.h"

namespace reel::internal::cpu {
namespace {

Ref<Kernel> make_elementwise_kernel(const KernelCall& call) {
  SmallVector<Layout, 3> broadcast;
  LayoutRefs inputs;
  Instruction instruction{&call.op, call.result().dtype};
  for (const Layout* input : call.inputs) {
    instruction.arguments.push_back(static_cast<int>(inputs.size()));
    broadcast.push_back(input->broadcast(call.result().shape));
    inputs.push_back(&broadcast.back());
  }
  return make_loop_kernel({call.op, call.attributes, inputs, call.results}, {&instruction, 1});
}

Ref<Kernel> make_eager_kernel(const KernelCall& call) {
  if (call.op.kind == OpKind::kElementwise) return make_elementwise_kernel(call);
  if (call.op.kind == OpKind::kReduction) return make_loop_kernel(call, {});
  return make_op_kernel(call);
}

// Calls `visit` on each word of all that a kernel is made from.
template <typename Visit>
void for_each_word(const KernelCall& call, Visit visit) {
  const auto visit_all = [&](const Shape& list) {
    for (const std::int64_t entry : list) visit(entry);
  };
  visit(static_cast<std::int64_t>(call.op.index()));
  for (const Attribute& attribute : call.attributes) {
    visit(static_cast<std::int64_t>(attribute.index()));
    std::visit(
        [&]<typename T>(const T& value) {
          if constexpr (std::is_same_v<T, Shape>) {
            visit(std::ssize(value));
            visit_all(value);
          } else if constexpr (std::is_same_v<T, double>) {
            visit(std::bit_cast<std::int64_t>(value));
          } else {
            visit(static_cast<std::int64_t>(value));
          }
        },
        attribute);
  }
  for (const Layout* input : call.inputs) {
    visit(std::ssize(input->shape) << 8 | static_cast<std::int64_t>(input->dtype));
    visit_all(input->shape);
    visit_all(input->strides);
  }
}

struct Slot {
  SmallVector<std::int64_t, 12> key;
  Ref<Kernel> kernel;

  bool holds(const KernelCall& call) const {
    std::size_t length = 0;
    bool same = true;
    for_each_word(call, [&](std::int64_t word) {
      same &= length < key.size() && key[length] == word;
      ++length;
    });
    return same && length == key.size();
  }
};

constexpr int kSlotBits = 10;
using Slots = std::array<Slot, 1 << kSlotBits>;

// Apart from their owner, so that an op run by a later destructor finds null, not freed slots.
constinit thread_local Slots* slots = nullptr;
constinit thread_local bool has_started = false;

[[gnu::noinline]] void start() {
  const auto release = [](Slots* owned) {
    slots = nullptr;
    delete owned;
  };
  thread_local const std::unique_ptr<Slots, decltype(release)> owner(new Slots);
  slots = owner.get();
  has_started = true;
}

}  // namespace

Ref<Kernel> eager_kernel(const KernelCall& call) {
  if (!has_started) start();
  // What a user's op gives is up to its shape rule, which need not answer the same twice.
  if (slots == nullptr || call.op.run_on_host != nullptr) return make_eager_kernel(call);

  std::uint64_t hash = 0;
  for_each_word(call, [&](std::int64_t word) {
    hash = std::rotl(hash, 7) + static_cast<std::uint64_t>(word);
  });
  constexpr std::uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
  Slot& slot = (*slots)[(hash ^ hash >> 32) * kGoldenRatio >> (64 - kSlotBits)];
  if (!slot.holds(call)) {
    Slot fresh{.kernel = make_eager_kernel(call)};
    for_each_word(call, [&](std::int64_t word) { fresh.key.push_back(word); });
    slot = std::move(fresh);
  }
  return slot.kernel;
}

}  // namespace reel::internal::cpu
