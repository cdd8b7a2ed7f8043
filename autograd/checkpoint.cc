#include "reel/autograd/checkpoint.h"

#include <algorithm>
#include <memory>

#include "reel/autograd/sweeps.h"
#include "reel/core/dispatch/context.h"
#include "reel/core/dispatch/no_grad.h"
#include "reel/core/ops.h"
#include "reel/core/ops/composite.h"

namespace reel::internal {
namespace {

// `x`, but made from `earlier`. So a plan neither takes an op on it for the one of the forward
// pass, nor runs that op any sooner.
Tensor after(const Tensor& earlier, const Tensor& x) {
  Tensor corner = earlier;
  while (corner.rank() > 0) corner = corner[0];
  return where(corner == 0, x, x);
}

// A stretch of history as ops alone, without the values that they made.
class Recipe {
 public:
  // Takes the entries from `first_epoch` on that lead to `result`. What they read from anywhere
  // else is added to `given`.
  Recipe(const Tensor& result, std::uint64_t first_epoch, Tensors& given) {
    Path path({&result, 1}, [&](const Origin& origin) {
      return origin.kind() != Origin::Kind::kEntry || origin.epoch() < first_epoch;
    });
    absl::flat_hash_map<const Origin*, int> numbers;
    absl::flat_hash_map<std::tuple<const Origin*, int, const TensorData*>, int> places;
    const auto source_of = [&](const Tensor& x) -> Source {
      const auto maker = numbers.find(origin_of(x));
      if (maker != numbers.end()) return {maker->second, TensorAccess::output(x)};
      const auto [place, is_new] = places.try_emplace(
          {origin_of(x), TensorAccess::output(x), TensorAccess::data(x).get()}, given.size());
      if (is_new) given.push_back(x);
      return {kGiven, place->second};
    };
    for (const Path::Stop& stop : path.stops()) {
      if (stop.is_target) continue;
      const Entry& entry = stop.entry();
      Step step{entry.op(), entry.attributes()};
      for (const Tensor& input : entry.inputs()) step.inputs.push_back(source_of(input));
      if (entry.op() == nullptr) {
        step.pullback = static_cast<const CustomEntry&>(entry).pullback();
        step.kept = without_history(entry.result());
      }
      numbers[stop.origin] = static_cast<int>(steps_.size());
      steps_.push_back(std::move(step));
    }
    result_ = source_of(result);
  }

  Tensors gradients(std::span<const Tensor> given, const Tensor& incoming,
                    std::span<const bool> wanted) const {
    Tensors marked;
    Tensors values;
    for (std::size_t i = 0; i < given.size(); ++i) {
      marked.push_back(wanted[i] ? mark(given[i]) : Tensor());
      values.push_back(wanted[i] ? marked.back() : given[i]);
    }
    const Tensor result = follow(values, incoming);
    return pull_back(marked, {&result, 1}, {&incoming, 1});
  }

 private:
  static constexpr int kGiven = -1;

  struct Source {
    int step;
    int index;
  };

  // A step with a hand-written derivative has no op to repeat, and keeps its result.
  struct Step {
    const Op* op;
    Attributes attributes;
    SmallVector<Source, 4> inputs;
    CustomEntry::Pullback pullback;
    Tensor kept;
  };

  Tensor follow(const Tensors& given, const Tensor& incoming) const {
    const HistoryScope recording(true);
    std::vector<Tensors> made;
    const auto value_of = [&](Source source) {
      return (source.step == kGiven ? given : made[source.step])[source.index];
    };
    for (const Step& step : steps_) {
      Tensors inputs;
      for (const Source source : step.inputs) inputs.push_back(value_of(source));
      if (is_tracing() && incoming.size() > 0 &&
          std::ranges::all_of(step.inputs, [](Source source) { return source.step == kGiven; })) {
        Tensor& smallest =
            *std::ranges::min_element(inputs, {}, [](const Tensor& x) { return x.size(); });
        smallest = after(incoming, smallest);
      }
      made.push_back(step.op != nullptr
                         ? apply_all(*step.op, inputs, step.attributes)
                         : Tensors{CustomEntry::attach(inputs, step.kept, step.pullback)});
    }
    return value_of(result_);
  }

  std::vector<Step> steps_;
  Source result_{};
};

}  // namespace

Tensor call_without_keeping(const std::function<Tensor()>& call) {
  const std::uint64_t epoch = Origin::start_epoch();
  Tensor result = call();
  if (!context.keeps_history || !has_history(result)) return result;
  Tensors given;
  const auto recipe = std::make_shared<const Recipe>(result, epoch, given);
  return CustomEntry::attach(given, result,
                             [recipe](const Entry& entry, const Tensor& incoming, auto wanted) {
                               return recipe->gradients(entry.inputs(), incoming, wanted);
                             });
}

}  // namespace reel::internal
