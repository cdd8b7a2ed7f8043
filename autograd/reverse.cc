#include "reel/autograd/reverse.h"

#include <algorithm>

#include <absl/container/flat_hash_map.h>

#include "reel/autograd/derivative.h"
#include "reel/core/no_grad.h"
#include "reel/core/ops/arithmetic.h"
#include "reel/core/ops/reduction.h"

namespace reel::internal {
namespace {

using Mask = SmallVector<bool, 8>;

Origin* origin_of(const Tensor& tensor) { return TensorAccess::origin(tensor).get(); }

std::span<const Tensor> inputs_of(const Origin& origin) {
  if (origin.kind() != Origin::Kind::kEntry) return {};
  return static_cast<const Entry&>(origin).inputs();
}

Tensors through_decomposition(const Entry& entry, const Mask& wanted,
                              std::span<const Tensor> incoming) {
  Tensors inputs;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    inputs.push_back(wanted[i] ? mark(entry.input(i)) : entry.input(i));
  }
  Tensors results;
  {
    const GradMode recording(true);
    results = entry.op()->decompose(entry.attributes(), inputs);
  }
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (!wanted[i]) inputs[i] = {};
  }
  return pull_back_to(inputs, results, incoming);
}

// The gradients of an entry's wanted inputs, from those of its results.
Tensors input_gradients(const Entry& entry, const Mask& wanted, std::span<const Tensor> incoming) {
  if (entry.op() == nullptr)
    return static_cast<const CustomEntry&>(entry).pullback()(entry, incoming[0]);
  const Derivative* rule = derivative_of(*entry.op());
  if (rule == nullptr) {
    if (entry.op()->decompose != nullptr) return through_decomposition(entry, wanted, incoming);
    fail(ErrorKind::kGradient, entry.op()->name, ": has no derivative");
  }
  if (rule->pull_back != nullptr) return rule->pull_back(entry, incoming[0]);
  Tensors gradients(wanted.size());
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (!wanted[i]) continue;
    gradients[i] = rule->scale != nullptr
                       ? sum_to(rule->scale(entry, i, incoming[0]), entry.input(i).shape())
                       : rule->transpose(entry, i, incoming[0]);
  }
  return gradients;
}

// The part of history between some outputs and the targets.
class Sweep {
 public:
  explicit Sweep(absl::FunctionRef<bool(const Origin&)> is_target) : is_target_(is_target) {}

  // Depth first, with a stack of its own, so that every origin is listed after its inputs'.
  void discover(const Tensor& output) {
    enter(origin_of(output));
    while (!stack_.empty()) {
      Frame& top = stack_.back();
      if (top.next < top.inputs.size()) {
        enter(origin_of(top.inputs[top.next++]));
      } else {
        leave(top);
        stack_.pop_back();
      }
    }
  }

  bool sees_past_targets() const { return sees_past_targets_; }

  void accumulate(const Tensor& tensor, const Tensor& gradient) {
    const int position = position_of(tensor);
    if (position == kOffPath || !gradient.defined()) return;
    auto& sums = path_[position].incoming;
    const auto output = static_cast<std::size_t>(TensorAccess::output(tensor));
    if (sums.size() <= output) sums.resize(output + 1);
    sums[output] = sums[output].defined() ? sums[output] + gradient : gradient;
  }

  std::vector<Arrival> run() {
    std::vector<Arrival> arrivals;
    for (std::size_t position = path_.size(); position-- > 0;) {
      Stop stop = std::move(path_[position]);
      if (stop.incoming.empty()) continue;
      if (stop.is_target) {
        arrivals.push_back({stop.origin, stop.incoming[0]});
        continue;
      }
      const auto& entry = static_cast<const Entry&>(*stop.origin);
      Mask wanted;
      for (const Tensor& input : entry.inputs()) wanted.push_back(position_of(input) != kOffPath);
      stop.incoming.resize(entry.result_count());
      const Tensors gradients = input_gradients(entry, wanted, stop.incoming);
      for (std::size_t i = 0; i < wanted.size(); ++i) accumulate(entry.input(i), gradients[i]);
    }
    std::ranges::reverse(arrivals);
    return arrivals;
  }

 private:
  static constexpr int kOffPath = -1;

  struct Frame {
    Origin* origin;
    bool is_target;
    std::span<const Tensor> inputs;
    std::size_t next = 0;
  };

  struct Stop {
    Origin* origin;
    bool is_target;
    SmallVector<Tensor, 1> incoming;
  };

  int position_of(const Tensor& tensor) const {
    return has_history(tensor) ? positions_.at(origin_of(tensor)) : kOffPath;
  }

  void enter(Origin* origin) {
    if (origin == nullptr || !positions_.emplace(origin, kOffPath).second) return;
    const bool is_target = is_target_(*origin);
    const bool is_leaf = std::ranges::none_of(inputs_of(*origin), has_history);
    sees_past_targets_ |= is_target != is_leaf;
    stack_.push_back(
        {origin, is_target, is_target ? std::span<const Tensor>() : inputs_of(*origin)});
  }

  void leave(const Frame& frame) {
    const auto on_path = [&](const Tensor& input) { return position_of(input) != kOffPath; };
    if (!frame.is_target && std::ranges::none_of(frame.inputs, on_path)) return;
    positions_[frame.origin] = static_cast<int>(path_.size());
    path_.push_back({frame.origin, frame.is_target, {}});
  }

  absl::FunctionRef<bool(const Origin&)> is_target_;
  absl::flat_hash_map<const Origin*, int> positions_;
  std::vector<Frame> stack_;
  std::vector<Stop> path_;
  bool sees_past_targets_ = false;
};

}  // namespace

std::vector<Arrival> pull_back(std::span<const Tensor> outputs, std::span<const Tensor> seeds,
                               absl::FunctionRef<bool(const Origin&)> is_target) {
  Sweep sweep(is_target);
  for (const Tensor& output : outputs) sweep.discover(output);
  const GradMode mode(GradMode::enabled() &&
                      (sweep.sees_past_targets() || std::ranges::any_of(seeds, has_history)));
  for (std::size_t i = 0; i < outputs.size(); ++i) sweep.accumulate(outputs[i], seeds[i]);
  return sweep.run();
}

Tensor mark(const Tensor& x) {
  return CustomEntry::attach({&x, 1}, x, [](const Entry&, const Tensor& d) { return Tensors{d}; });
}

Tensors pull_back_to(std::span<const Tensor> marked, std::span<const Tensor> outputs,
                     std::span<const Tensor> seeds) {
  const auto find = [&](const Origin* origin) {
    return std::ranges::find(marked, origin, origin_of);
  };
  const auto is_marked = [&](const Origin& origin) { return find(&origin) != marked.end(); };
  Tensors gradients(marked.size());
  for (const Arrival& arrival : pull_back(outputs, seeds, is_marked)) {
    gradients[find(arrival.target) - marked.begin()] = arrival.gradient;
  }
  return gradients;
}

}  // namespace reel::internal
