#include "reel/autograd/path.h"

#include <algorithm>
#include <limits>

#include "absl/container/flat_hash_set.h"
#include "reel/core/dispatch/context.h"
#include "reel/core/dispatch/no_grad.h"
#include "reel/core/ops/arithmetic.h"

namespace reel::internal {
namespace {

std::span<const Tensor> inputs_of(const Origin& origin) {
  if (origin.kind() != Origin::Kind::kEntry) return {};
  return static_cast<const Entry&>(origin).inputs();
}

std::uint64_t first_epoch_of(std::span<const Tensor> marked) {
  std::uint64_t first = std::numeric_limits<std::uint64_t>::max();
  for (const Tensor& x : marked) {
    if (has_history(x)) first = std::min(first, origin_of(x)->epoch());
  }
  return first;
}

// A search asks only about origins that are as late as the marks. Since then compiled functions
// have run eagerly on this thread, so a compiled call among those origins ran on another.
auto is_mark_among(std::span<const Tensor> marked) {
  absl::flat_hash_set<const Origin*> origins;
  for (const Tensor& tensor : marked) origins.insert(origin_of(tensor));
  return [origins = std::move(origins)](const Origin& origin) {
    if (origin.kind() == Origin::Kind::kCompiled) {
      fail(ErrorKind::kTrace, "a derivative cannot cross a compiled function that ran on another ",
           "thread; call it on this one, or cut it off with stop_gradient()");
    }
    return origins.contains(&origin);
  };
}

}  // namespace

// Depth first, with a stack of its own.
Path::Path(std::span<const Tensor> outputs, absl::FunctionRef<bool(const Origin&)> is_target,
           std::uint64_t first_epoch) {
  struct Frame {
    Origin* origin;
    bool is_target;
    std::span<const Tensor> inputs;
    std::size_t next = 0;
  };
  std::vector<Frame> stack;
  const auto enter = [&](const Tensor& tensor) {
    Origin* origin = origin_of(tensor);
    if (origin == nullptr || !positions_.emplace(origin, kOffPath).second) return;
    if (origin->epoch() < first_epoch) {
      sees_past_targets_ = true;
      return;
    }
    const bool ends_here = is_target(*origin);
    sees_past_targets_ |= ends_here != std::ranges::none_of(inputs_of(*origin), has_history);
    stack.push_back(
        {origin, ends_here, ends_here ? std::span<const Tensor>() : inputs_of(*origin)});
  };
  const auto is_on_path = [&](const Tensor& input) { return contains(input); };

  for (const Tensor& output : outputs) {
    for (enter(output); !stack.empty();) {
      Frame& top = stack.back();
      if (top.next < top.inputs.size()) {
        enter(top.inputs[top.next++]);
        continue;
      }
      if (top.is_target || std::ranges::any_of(top.inputs, is_on_path)) {
        positions_[top.origin] = static_cast<int>(stops_.size());
        stops_.push_back({top.origin, top.is_target, {}});
      }
      stack.pop_back();
    }
  }
}

Path::Path(std::span<const Tensor> outputs, std::span<const Tensor> marked)
    : Path(outputs, is_mark_among(marked), first_epoch_of(marked)) {}

bool Path::needs_history(std::span<const Tensor> seeds) const {
  return context.keeps_history && (sees_past_targets_ || std::ranges::any_of(seeds, has_history));
}

int Path::position_of(const Tensor& tensor) const {
  if (!has_history(tensor)) return kOffPath;
  const auto found = positions_.find(origin_of(tensor));
  return found != positions_.end() ? found->second : kOffPath;
}

void Path::add_derivative(const Tensor& tensor, const Tensor& derivative) {
  const int position = position_of(tensor);
  if (position == kOffPath || !derivative.defined()) return;
  auto& sums = stops_[position].derivatives;
  const auto output = static_cast<std::size_t>(TensorAccess::output(tensor));
  if (sums.size() <= output) sums.resize(output + 1);
  sums[output] = sums[output].defined() ? sums[output] + derivative : derivative;
}

Tensor Path::derivative(const Tensor& tensor) const {
  const int position = position_of(tensor);
  if (position == kOffPath) return {};
  const auto& sums = stops_[position].derivatives;
  const auto output = static_cast<std::size_t>(TensorAccess::output(tensor));
  return output < sums.size() ? sums[output] : Tensor();
}

LiveMarks::LiveMarks(std::span<const Tensor> marked)
    : marked_(marked), innermost_(context.marks, this) {}

bool LiveMarks::contain(const Origin& origin) {
  for (const LiveMarks* live = context.marks; live != nullptr; live = live->innermost_.previous()) {
    if (std::ranges::count(live->marked_, &origin, origin_of) > 0) return true;
  }
  return false;
}

Tensor mark(const Tensor& x) {
  Origin::start_epoch();
  return CustomEntry::attach({&x, 1}, x,
                             [](const Entry&, const Tensor& d, auto) { return Tensors{d}; });
}

}  // namespace reel::internal
