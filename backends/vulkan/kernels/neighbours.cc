#include "reel/backends/vulkan/kernels/neighbours.h"

#include <algorithm>

#include "reel/backends/vulkan/kernels/kernels.h"
#include "reel/core/ir/primitives.h"

namespace reel::internal::vulkan {
namespace {

// Each operand takes registers, of which a tile leaves few. A prologue's also delay its loads.
constexpr std::size_t kMostEpilogueOperands = 10;
constexpr std::size_t kMostPrologueInputs = 3;
constexpr std::size_t kMostPrologueOps = 4;

constexpr int kNone = -1;

bool may_join(const Step& step) {
  return step.op->kind == OpKind::kElementwise && step.results[0].layout.count() > 0 &&
         has_quad_dtypes(step);
}

// A kernel with an epilogue runs where that loop would have. Buffers are reused, so each move is
// checked against what is written on the way.
class Neighbours {
 public:
  Neighbours(const Plan& plan, const Features& features)
      : plan_(plan),
        features_(features),
        readers_(plan.buffers.size()),
        writers_(plan.buffers.size()),
        fusions_(plan.steps.size()),
        is_taken_(plan.steps.size()) {
    for (int index = 0; index < std::ssize(plan.steps); ++index) {
      for (const Operand& input : plan.steps[index].inputs) readers_[input.buffer].push_back(index);
      for (const Operand& result : plan.steps[index].results)
        writers_[result.buffer].push_back(index);
      fusions_[index].indices = {index};
      if (plan.steps[index].bodies.empty()) fusions_[index].step = FusedStep{plan.steps[index]};
    }
  }

  std::vector<Fusion> run() && {
    for (int index = 0; index < std::ssize(plan_.steps); ++index) try_as_epilogue(index);
    for (int place = 0; place < std::ssize(plan_.steps); ++place) {
      for (const std::size_t input : {0, 1}) try_prologue(place, input);
    }
    std::vector<Fusion> left;
    for (std::size_t place = 0; place < fusions_.size(); ++place) {
      if (!is_taken_[place]) left.push_back(std::move(fusions_[place]));
    }
    return left;
  }

 private:
  int end() const { return static_cast<int>(plan_.steps.size()); }

  int next_in(const std::vector<int>& steps, int after) const {
    const auto next = std::ranges::upper_bound(steps, after);
    return next != steps.end() ? *next : end();
  }

  int writer_before(int buffer, int step) const {
    const auto next = std::ranges::lower_bound(writers_[buffer], step);
    return next != writers_[buffer].begin() ? *(next - 1) : kNone;
  }

  // Whether the inputs of step `from` would be the same throughout step `to`.
  bool may_move(int from, int to) const {
    return std::ranges::all_of(plan_.steps[from].inputs, [&](const Operand& input) {
      return next_in(writers_[input.buffer], from) > to;
    });
  }

  // Whether what step `writer` leaves in `buffer` is needed after step `step`.
  bool is_needed_after(int buffer, int writer, int step) const {
    const int replaced = next_in(writers_[buffer], writer);
    if (replaced == end() && plan_.buffers[buffer].kind != Buffer::Kind::kTemporary) return true;
    return next_in(readers_[buffer], step) <= std::min(replaced, end() - 1);
  }

  // The loop joins the last step that it waits for, so that no kernel is held up by it.
  void try_as_epilogue(int index) {
    const Step& loop = plan_.steps[index];
    if (!may_join(loop) || loop.inputs.size() + loop.results.size() > kMostEpilogueOperands) return;
    if (features_.needs_short_shaders && loop.program.size() > kMostPrologueOps) return;
    // A write to a Variable comes last, and the kernel's inputs would have to be kept until then.
    const auto is_variable = [&](const Operand& result) {
      return plan_.buffers[result.buffer].kind == Buffer::Kind::kVariable;
    };
    if (std::ranges::any_of(loop.results, is_variable)) return;
    int anchor = kNone;
    for (const Operand& input : loop.inputs)
      anchor = std::max(anchor, writer_before(input.buffer, index));
    if (anchor == kNone || is_taken_[anchor] || plan_.steps[anchor].results.size() > 1) return;
    const Kernel* kernel = find_kernel(*plan_.steps[anchor].op);
    if (kernel == nullptr || !kernel->takes_epilogue) return;
    const auto& [buffer, made] = plan_.steps[anchor].results[0];
    const auto is_in_order = [&](const Operand& input) {
      return input.buffer != buffer || (input.layout.is_dense() && input.layout.offset == 0 &&
                                        input.layout.count() == made.count());
    };
    if (next_in(readers_[buffer], anchor) != index || !may_move(anchor, index) ||
        !std::ranges::all_of(loop.inputs, is_in_order))
      return;
    fusions_[index] = {
        {anchor, index},
        FusedStep{plan_.steps[anchor], {}, loop, is_needed_after(buffer, anchor, index)}};
    is_taken_[anchor] = true;
  }

  void try_prologue(int place, std::size_t input) {
    auto& [indices, step] = fusions_[place];
    const int anchor = indices[0];
    if (is_taken_[place] || !step) return;
    const auto gains = find_kernel(*step->op)->takes_prologue;
    if (gains == nullptr || !gains(*step, input, features_)) return;
    const auto& [buffer, layout] = step->inputs[input];
    const int maker = writer_before(buffer, anchor);
    if (maker == kNone || is_taken_[maker] || fusions_[maker].indices[0] != maker) return;
    const Step& loop = plan_.steps[maker];
    if (!may_join(loop) || loop.op == &kCopy || loop.results.size() > 1 ||
        loop.inputs.size() > kMostPrologueInputs || loop.program.size() > kMostPrologueOps ||
        layout.offset != 0 || layout.count() != loop.results[0].layout.count() ||
        plan_.buffers[buffer].kind != Buffer::Kind::kTemporary ||
        std::ranges::count(step->inputs, buffer, &Operand::buffer) > 1 ||
        next_in(readers_[buffer], maker) != anchor || is_needed_after(buffer, maker, anchor) ||
        !may_move(maker, place))
      return;
    step->prologues[input] = loop;
    indices.push_back(maker);
    is_taken_[maker] = true;
  }

  const Plan& plan_;
  const Features& features_;
  // For each buffer, the steps that read it and that write it, in order.
  std::vector<std::vector<int>> readers_;
  std::vector<std::vector<int>> writers_;
  // For each place in the order, what runs there, unless it has gone to another.
  std::vector<Fusion> fusions_;
  std::vector<bool> is_taken_;
};

}  // namespace

std::vector<Fusion> fuse_neighbours(const Plan& plan, const Features& features) {
  return Neighbours(plan, features).run();
}

}  // namespace reel::internal::vulkan
