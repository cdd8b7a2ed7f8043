#include "reel/backends/vulkan/kernels/chains.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <set>

namespace reel::internal::vulkan {
namespace {

// A larger loop takes longer than its launch, and gains little.
constexpr std::int64_t kMostChainedElements = 1 << 18;
constexpr std::size_t kMostChainedOperands = 24;
constexpr std::size_t kMostChainedOps = 96;

// Whether a loop that reads `input` meets each element at the index where `result` writes it.
bool is_in_step(const Operand& input, const Operand& result) {
  return input.layout.is_dense() && input.layout.offset == 0 &&
         input.layout.dtype == result.layout.dtype && input.layout.count() == result.layout.count();
}

// Whether each input of `reader` that `writer` also writes is read in step with that.
bool reads_in_step(const Step& reader, const Step& writer) {
  return std::ranges::all_of(reader.inputs, [&](const Operand& input) {
    const auto result = std::ranges::find(writer.results, input.buffer, &Operand::buffer);
    return result == writer.results.end() || is_in_step(input, *result);
  });
}

// One loop that does the work of two. It loads every input before it stores any result.
Step chained(const Step& first, const Step& second) {
  const auto result_in = [](const Step& loop, const Operand& operand) {
    return std::ranges::find(loop.results, operand.buffer, &Operand::buffer);
  };
  Step both{second.op, {}, {}, first.inputs};
  std::vector<int> second_values;  // The number in `both` of each value of `second`.
  for (const Operand& input : second.inputs) {
    second_values.push_back(static_cast<int>(both.inputs.size()));
    if (result_in(first, input) == first.results.end()) both.inputs.push_back(input);
  }
  const auto append = [&](const Step& loop, std::vector<int>& values) {
    for (Instruction instruction : loop.program) {
      for (int& argument : instruction.arguments) argument = values[argument];
      values.push_back(static_cast<int>(both.inputs.size() + both.program.size()));
      both.program.push_back(std::move(instruction));
    }
    for (std::size_t n = 0; n < loop.results.size(); ++n) {
      if (&loop == &first && result_in(second, loop.results[n]) != second.results.end()) continue;
      both.results.push_back(loop.results[n]);
      both.kept.push_back(values[loop.kept_value(n)]);
    }
  };
  std::vector<int> first_values(first.inputs.size());
  std::iota(first_values.begin(), first_values.end(), 0);
  append(first, first_values);
  for (std::size_t n = 0; n < second.inputs.size(); ++n) {
    if (const auto made = result_in(first, second.inputs[n]); made != first.results.end())
      second_values[n] = first_values[first.kept_value(made - first.results.begin())];
  }
  append(second, second_values);
  return both;
}

// A joined loop runs in the place of its last part.
class Chains {
 public:
  Chains(const Plan& plan, std::vector<Fusion> fusions)
      : plan_(plan),
        fusions_(std::move(fusions)),
        levels_(fusions_.size()),
        last_readers_(plan.buffers.size(), kNowhere),
        last_writers_(plan.buffers.size(), kNowhere) {}

  std::vector<Fusion> run() && {
    for (int place = 0; place < std::ssize(fusions_); ++place) {
      const Places makers = last_makers(place);
      if (!makers.empty())
        levels_[place] = levels_[*makers.begin()] + (try_to_join(makers, place) ? 0 : 1);
      for (const int index : fusions_[place].indices) {
        for (const Operand& input : plan_.steps[index].inputs) last_readers_[input.buffer] = place;
        for (const Operand& result : plan_.steps[index].results)
          last_writers_[result.buffer] = place;
      }
    }
    std::erase_if(fusions_, [](const Fusion& fusion) { return fusion.indices.empty(); });
    return std::move(fusions_);
  }

 private:
  using Places = std::set<int, std::greater<>>;
  static constexpr int kNowhere = -1;

  // Of the kernels that make the inputs of the one at `place`, those on the latest level.
  Places last_makers(int place) const {
    Places makers;
    for (const int index : fusions_[place].indices) {
      for (const Operand& input : plan_.steps[index].inputs) {
        const int maker = last_writers_[input.buffer];
        if (maker == kNowhere) continue;
        if (!makers.empty() && levels_[maker] > levels_[*makers.begin()]) makers.clear();
        if (makers.empty() || levels_[maker] == levels_[*makers.begin()]) makers.insert(maker);
      }
    }
    return makers;
  }

  // Null unless the kernel at `place` is a loop that may join. A write to a Variable has a late
  // stage of its own.
  const Step* small_loop(int place) const {
    const std::optional<FusedStep>& step = fusions_[place].step;
    if (!step || step->op->kind != OpKind::kElementwise || !has_quad_dtypes(*step)) return nullptr;
    const auto is_variable = [&](const Operand& result) {
      return plan_.buffers[result.buffer].kind == Buffer::Kind::kVariable;
    };
    const std::int64_t count = step->results[0].layout.count();
    return count > 0 && count <= kMostChainedElements &&
                   std::ranges::none_of(step->results, is_variable)
               ? &*step
               : nullptr;
  }

  // Whether nothing since the loop at `place` has used its results or changed its inputs.
  bool may_wait(const Step& loop, int place) const {
    const auto is_unchanged = [&](const Operand& x) { return last_writers_[x.buffer] <= place; };
    const auto is_unread = [&](const Operand& x) { return last_readers_[x.buffer] <= place; };
    return std::ranges::all_of(loop.inputs, is_unchanged) &&
           std::ranges::all_of(loop.results, is_unchanged) &&
           std::ranges::all_of(loop.results, is_unread);
  }

  bool try_to_join(const Places& makers, int place) {
    const Step* last = small_loop(place);
    if (last == nullptr) return false;
    Step joined = *last;
    for (const int maker : makers) {
      const Step* loop = small_loop(maker);
      if (loop == nullptr || !may_wait(*loop, maker) ||
          loop->results[0].layout.count() != joined.results[0].layout.count() ||
          !reads_in_step(joined, *loop) || !reads_in_step(*loop, joined))
        return false;
      joined = chained(*loop, joined);
      if (joined.inputs.size() + joined.results.size() > kMostChainedOperands ||
          joined.program.size() > kMostChainedOps)
        return false;
    }
    fusions_[place].step = FusedStep{std::move(joined)};
    for (const int maker : makers) {
      for (const int index : std::exchange(fusions_[maker].indices, {}))
        fusions_[place].indices.push_back(index);
    }
    return true;
  }

  const Plan& plan_;
  std::vector<Fusion> fusions_;  // One that has joined a later one has no indices.
  std::vector<int> levels_;      // How many kernels each waits for, one after another.
  // For each buffer, the latest place so far that reads it, and that writes it.
  std::vector<int> last_readers_;
  std::vector<int> last_writers_;
};

}  // namespace

std::vector<Fusion> join_chains(const Plan& plan, std::vector<Fusion> fusions) {
  return Chains(plan, std::move(fusions)).run();
}

}  // namespace reel::internal::vulkan
