#include "reel/graph/trace/probing.h"

#include <algorithm>
#include <bit>
#include <exception>
#include <map>
#include <optional>

#include <absl/cleanup/cleanup.h>

#include "reel/core/base/map_each.h"
#include "reel/core/dispatch/context.h"
#include "reel/core/ir/primitives.h"
#include "reel/graph/compare.h"
#include "reel/graph/dimensions.h"
#include "reel/graph/passes/rewriter.h"
#include "reel/graph/trace/fingerprint.h"
#include "reel/graph/trace/fit_sizes.h"

namespace reel::internal {
namespace {

// The examples to try in turn: that of the first dimension, and what each further one adds. They
// have many divisors, as a U-Net needs. The last are for models that take only short inputs.
constexpr std::pair<std::int64_t, std::int64_t> kExamples[] = {
    {960, 384}, {3072, 2048}, {26880, 13440}, {48, 32}, {12, 8}, {2, 0}};

// A prime, which shows what rounds, and a size beyond which a graph is taken to hold for any.
constexpr std::int64_t kFarSize = 100'003;
constexpr std::int64_t kTopSize = 1 << 30;

// Above this, the end of a range is found only to a factor of two.
constexpr std::int64_t kLargestExactEnd = 1 << 20;
constexpr int kMostRefits = 16;

// Code tends to branch on small sizes, so each of those is probed: as many as make about this many
// nodes in all, within these bounds.
constexpr std::int64_t kNodesProbedInTurn = 100'000;
constexpr std::int64_t kFewestInTurn = 16;
constexpr std::int64_t kMostInTurn = 256;

// Takes out of each join the parts that are empty at every size, as most of those of a `pad` are.
void drop_empty_parts(Function& graph) {
  Rewriter::run(graph, [&](Rewriter& /*rewriter*/, Node& node) {
    if (node.op != &kConcat) return ValueIds();
    const auto axis = static_cast<int>(node.attributes.integer(0));
    ValueIds parts;
    for (const ValueId part : node.inputs) {
      if (size_of(graph.values[part].sizes, axis, graph.shape(part)[axis]).text() != "0")
        parts.push_back(part);
    }
    if (parts.size() < 2) return parts;
    node.inputs = parts;
    return ValueIds();
  });
}

class Prober {
 public:
  explicit Prober(const std::function<Function(const Sizes&)>& trace_at) : trace_at_(trace_at) {}

  ProbedGraph run(const std::vector<std::string>& names, const Sizes& suggested) {
    choose_examples(names, suggested);
    std::vector<Dimension> dimensions = map_each(names, [&](const std::string& name) {
      return Dimension{name, examples_[name], 0, Dimension::kUnbounded, find_step(name)};
    });
    graph_ = fit(dimensions);
    for (Dimension& dimension : dimensions) {
      dimension.least = find_least(dimension);
      dimension.most = find_most(dimension);
      exclude_exceptions(dimension);
    }
    graph_.dimensions = std::move(dimensions);
    check_smallest_together();
    drop_empty_parts(graph_);
    return {std::move(graph_), has_other_cases_};
  }

 private:
  // A trace, or what it threw.
  struct Trial {
    std::optional<Function> graph;
    std::exception_ptr error;
  };

  // How the fitted graph compares with a trace at some sizes.
  enum class Outcome : std::uint8_t { kSame, kBothFail, kDiffer };

  const Trial& trial(const Sizes& sizes) {
    const auto [entry, is_new] = trials_.try_emplace(sizes);
    try {
      if (is_new) entry->second.graph = trace_at_(sizes);
    } catch (const std::exception&) {
      entry->second.error = std::current_exception();
    }
    return entry->second;
  }

  [[noreturn]] void rethrow(const Sizes& sizes) {
    try {
      std::rethrow_exception(trial(sizes).error);
    } catch (const Error& error) {
      fail(error.kind(), error.what(), " (with ", sizes_text(sizes),
           ", which is only a probe: trace tries each named dimension at several sizes)");
    }
  }

  Sizes with(const std::string& name, std::int64_t size) const {
    Sizes sizes = examples_;
    sizes[name] = size;
    return sizes;
  }

  void choose_examples(const std::vector<std::string>& names, const Sizes& suggested) {
    std::vector<Sizes> choices;
    if (!suggested.empty()) choices.push_back(suggested);
    for (const auto& [first, more] : kExamples) {
      Sizes& sizes = choices.emplace_back();
      for (const std::string& name : names) sizes.emplace(name, first + more * std::ssize(sizes));
    }
    const auto works = std::ranges::find_if(
        choices, [&](const Sizes& sizes) { return trial(sizes).graph.has_value(); });
    if (works == choices.end()) rethrow(choices[0]);
    examples_ = *works;
  }

  // How a trace that succeeded differs from that at the examples, other than in its integers.
  std::optional<std::string> difference_at(const Sizes& sizes) {
    return find_difference(graph_at(examples_), graph_at(sizes), Compared::kAllButIntegers);
  }

  const Function& graph_at(const Sizes& sizes) {
    const std::optional<Function>& graph = trial(sizes).graph;
    if (!graph) rethrow(sizes);
    return *graph;
  }

  bool has_same_ops(const Sizes& sizes) { return trial(sizes).graph && !difference_at(sizes); }

  // The least distance from the example at which the function has the same ops on both sides.
  std::int64_t find_step(const std::string& name) {
    const std::int64_t example = examples_[name];
    for (std::int64_t step = 1; step <= std::max<std::int64_t>(example / 3, 1); ++step) {
      if (example % step != 0) continue;
      if (has_same_ops(with(name, example + step)) && has_same_ops(with(name, example - step)))
        return step;
      has_other_cases_ |= trial(with(name, example + step)).graph.has_value();
    }
    const std::int64_t other = has_same_ops(with(name, example + 1)) ? example - 1 : example + 1;
    fail(ErrorKind::kTrace, "trace: only integers may depend on \"", name, "\", but from ", example,
         " to ", other, ", which are sizes that trace tries, ",
         difference_at(with(name, other)).value_or("it changes"));
  }

  // Groups of probes, from the nearest to the most extreme.
  std::vector<std::vector<Sizes>> probe_groups(const std::vector<Dimension>& dimensions) const {
    std::vector<std::vector<Sizes>> groups(4);
    Sizes together;
    for (const auto& [name, example, least, most, step] : dimensions) {
      const auto odd_near = [&](std::int64_t size) { return (size / step | 1) * step; };
      for (const std::int64_t size : {example + step, example - step,
                                      odd_near(example * 11 / 8) + step, odd_near(example * 5 / 7)})
        groups[0].push_back(with(name, size));
      together[name] = example - step * std::min(std::ssize(together) + 1, example / step / 3);
      groups[1].push_back(with(name, odd_near(kFarSize)));
      for (const std::int64_t count : {2, 3}) groups[2].push_back(with(name, count * step));
      groups[3].push_back(with(name, kTopSize / step * step));
    }
    if (dimensions.size() > 1) groups[0].push_back(together);
    return groups;
  }

  // The sizes on either side of where a guessed formula next changes, unless they have been probed.
  std::vector<Sizes> probes_to_confirm(const FittedSizes& fitted,
                                       const std::vector<Dimension>& dimensions) const {
    std::vector<Sizes> more;
    for (const Size& guess : fitted.guesses) {
      for (const auto& [name, example, least, most, step] : dimensions) {
        const auto has_changed = [&](std::int64_t count) {
          return guess.at(with(name, example + count * step)) != guess.at(examples_);
        };
        std::int64_t same = 0;
        std::int64_t other = kFarSize;
        if (!has_changed(other)) continue;
        while (other - same > 1)
          (has_changed((same + other) / 2) ? other : same) = (same + other) / 2;
        for (const std::int64_t count : {same, other})
          more.push_back(with(name, example + count * step));
      }
    }
    return more;
  }

  Function fit_to(std::vector<Sizes> chosen, const std::vector<Dimension>& dimensions) {
    std::vector<Probe> probes = {{examples_, &graph_at(examples_)}};
    FittedSizes fitted;
    for (int round = 0; round < kMostRefits; ++round) {
      const std::size_t before = probes.size();
      for (const Sizes& sizes : chosen) {
        if (std::ranges::count(probes, sizes, &Probe::sizes) == 0 && has_same_ops(sizes))
          probes.push_back({sizes, &graph_at(sizes)});
      }
      if (probes.size() == before) break;
      fitted = fit_sizes(probes);
      chosen = probes_to_confirm(fitted, dimensions);
    }
    return std::move(fitted.graph);
  }

  // If no formulas hold for all the probes, the extreme ones are left to end the range.
  Function fit(const std::vector<Dimension>& dimensions) {
    for (std::vector<std::vector<Sizes>> groups = probe_groups(dimensions);; groups.pop_back()) {
      std::vector<Sizes> chosen;
      for (const std::vector<Sizes>& group : groups)
        chosen.insert(chosen.end(), group.begin(), group.end());
      try {
        return fit_to(chosen, dimensions);
      } catch (const Error&) {
        if (groups.size() == 1) throw;
      }
    }
  }

  Outcome outcome_at(const Sizes& sizes) {
    // These traces are too many to keep.
    const absl::Cleanup forget = [&, is_new = !trials_.contains(sizes)] {
      if (is_new) trials_.erase(sizes);
    };
    const std::optional<Function>& traced = trial(sizes).graph;
    std::optional<Function> predicted;
    try {
      predicted = at_sizes(graph_, sizes);
    } catch (const Error&) {
      if (!traced) return Outcome::kBothFail;
    }
    if (traced && predicted &&
        (!find_difference(*predicted, *traced) || fingerprint(*predicted) == fingerprint(*traced)))
      return Outcome::kSame;
    has_other_cases_ |= traced.has_value();
    return Outcome::kDiffer;
  }

  // The outcome at `count` steps of one dimension.
  Outcome outcome(const Dimension& dimension, std::int64_t count) {
    return outcome_at(with(dimension.name, count * dimension.step));
  }

  // The last size that is the same, on the way from `good` steps to `bad` steps.
  std::int64_t find_end(const Dimension& dimension, std::int64_t good, std::int64_t bad) {
    while (std::abs(good - bad) > 1) {
      const auto [low, high] = std::minmax(good, bad);
      const int bits = std::bit_width(static_cast<std::uint64_t>(low)) +
                       std::bit_width(static_cast<std::uint64_t>(high - 1));
      const std::int64_t power = std::int64_t{1} << (bits - 1) / 2;
      const bool is_wide = power > low && power < high;
      if (!is_wide && low * dimension.step >= kLargestExactEnd) break;
      const std::int64_t middle = is_wide ? power : (low + high) / 2;
      (outcome(dimension, middle) == Outcome::kSame ? good : bad) = middle;
    }
    return good * dimension.step;
  }

  // A size of 0 is never traced, since C++ code may divide by it. It goes with a size of 1.
  std::int64_t find_least(const Dimension& dimension) {
    const auto is_same = [&](std::int64_t count) {
      return outcome(dimension, count) == Outcome::kSame;
    };
    std::int64_t good = dimension.example / dimension.step;
    if (is_same(1) && is_same(2) && is_same(3)) return dimension.step > 1 ? dimension.step : 0;
    auto below = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(good - 1)));
    while (below > 0 && is_same(below))
      good = std::exchange(below, below > 4 ? below / 2 : below - 1);
    return find_end(dimension, good, below);
  }

  std::int64_t find_most(const Dimension& dimension) {
    std::int64_t good = dimension.example / dimension.step + 1;
    for (const std::int64_t count :
         {good * 11 / 8, kFarSize / dimension.step | 1, kTopSize / dimension.step}) {
      if (count <= good) continue;
      const Outcome found = outcome(dimension, count);
      if (found == Outcome::kDiffer) return find_end(dimension, good, count);
      if (found == Outcome::kSame) good = count;
      if (found == Outcome::kBothFail && count == kTopSize / dimension.step)
        return find_end(dimension, good, count);
    }
    return Dimension::kUnbounded;
  }

  // A function may do something else in a band of sizes, or at every tenth. Each exception has the
  // search go on to three times its size, and the range is what lies between those nearest the
  // example.
  void exclude_exceptions(Dimension& dimension) {
    std::int64_t nodes = 1;
    any_node(graph_, [&](const Function&, const Node&) { return ++nodes < 0; });
    const std::int64_t step = dimension.step;
    std::int64_t last = step * std::clamp(kNodesProbedInTurn / nodes / std::ssize(examples_),
                                          kFewestInTurn, kMostInTurn);
    for (std::int64_t size = std::max(dimension.least, step);
         size <= std::min(last, dimension.most); size += step) {
      if (outcome_at(with(dimension.name, size)) != Outcome::kDiffer) continue;
      if (size > dimension.example) {
        dimension.most = size - step;
      } else {
        dimension.least = size + step;
      }
      last = std::max(last, 3 * size);
    }
  }

  // Each range was found with the other dimensions large, and a branch may depend on several.
  void check_smallest_together() {
    const auto takes_another_way = [&](const Sizes& sizes) {
      return sizes != examples_ && trial(sizes).graph && outcome_at(sizes) == Outcome::kDiffer;
    };
    while (graph_.dimensions.size() > 1 && takes_another_way(smallest_sizes(graph_))) {
      for (Dimension& each : graph_.dimensions)
        each.least = std::min(2 * std::max(each.least, each.step), each.example);
    }
  }

  const std::function<Function(const Sizes&)>& trace_at_;
  std::map<Sizes, Trial> trials_;
  Sizes examples_;
  Function graph_;
  bool has_other_cases_ = false;
};

}  // namespace

ProbedGraph probe_dimensions(const std::function<Function(const Sizes&)>& trace_at,
                             const std::vector<std::string>& names, const Sizes& examples) {
  if (names.empty()) return {trace_at({})};
  const ScopedValue probing(context.is_probing, true);
  return Prober(trace_at).run(names, examples);
}

void check_ranges_are_of_use(std::string_view caller, const Function& graph) {
  for (const Dimension& dimension : graph.dimensions) {
    if (dimension.most / 2 > dimension.least) continue;
    fail(ErrorKind::kTrace, caller, ": the ops depend on \"", dimension.name,
         "\", and are the same only for ", range_text(dimension),
         ", which are sizes that trace tries; give it a fixed size");
  }
}

}  // namespace reel::internal
