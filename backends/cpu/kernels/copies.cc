// Ops that copy their inputs into parts of their result.

#include <array>
#include <cstring>

#include "reel/backends/cpu/loops/loop_kernel.h"
#include "reel/core/base/platform/threads.h"
#include "reel/core/ir/primitives.h"

namespace reel::internal::cpu {
namespace {

// Copies an input to its place in a result.
class Placement {
 public:
  Placement(const Layout& from, const Layout& to)
      : copy_(make_copy_kernel(from, to)), offset_(to.byte_offset()) {}

  const Work& work() const { return copy_->work(); }

  void run(std::byte* input, std::byte* result) const {
    copy_->run(std::array{input, result + offset_}.data());
  }

 private:
  Ref<Kernel> copy_;
  std::int64_t offset_;
};

Ref<Kernel> make_concat(const KernelCall& call) {
  const std::int64_t axis = call.attributes.integer(0);
  SmallVector<Placement, 4> parts;
  std::int64_t start = 0;
  Work work{1, 0};  // Each part spreads its own units.
  for (const Layout* input : call.inputs) {
    parts.push_back({*input, call.result().sliced(axis, start, input->shape[axis], 1)});
    start += input->shape[axis];
    work = {std::max(work.units, parts.back().work().units),
            work.nanoseconds + parts.back().work().nanoseconds};
  }
  return make_kernel(work, [parts](Buffers buffers, const Work&) {
    for (std::size_t i = 0; i < parts.size(); ++i) parts[i].run(buffers[i], buffers[parts.size()]);
  });
}

Ref<Kernel> make_unslice(const KernelCall& call) {
  const Attributes& a = call.attributes;
  const auto [first, count, step] = SlicePositions(a, a.integer(4));
  const Placement part(call.input(0), call.result().sliced(a.integer(0), first, count, step));
  return make_kernel({1, 2 * part.work().nanoseconds},
                     [part, bytes = call.result().bytes()](Buffers buffers, const Work&) {
                       std::memset(buffers[1], 0, bytes);
                       part.run(buffers[0], buffers[1]);
                     });
}

}  // namespace

void add_copy_kernels(KernelTable& table) {
  table[kConcat] = {make_concat, KernelMaker::accepts_any};
  table[kUnslice] = {make_unslice, KernelMaker::accepts_any};
}

}  // namespace reel::internal::cpu
