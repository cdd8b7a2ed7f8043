#include "reel/core/ops/linalg/einsum.h"

#include <algorithm>
#include <bitset>
#include <tuple>

#include "reel/core/base/map_each.h"
#include "reel/core/ops/composite.h"
#include "reel/core/ops/linalg/einsum_equation.h"
#include "reel/core/ops/linalg/matrices.h"
#include "reel/core/ops/linalg/product.h"

namespace reel {
namespace internal {
namespace {

using LabelSet = std::bitset<kLabelCount>;

LabelSet set_of(const Labels& labels) {
  LabelSet set;
  for (const std::int64_t label : labels) set.set(label);
  return set;
}

// A tensor with a different label for each axis.
struct Factor {
  Tensor tensor;
  Labels labels;

  // The axes of `wanted`, which it must have, in that order.
  Shape axes_of(const Labels& wanted) const {
    Shape axes;
    for (const std::int64_t label : wanted) {
      axes.push_back(std::ranges::find(labels, label) - labels.begin());
    }
    return axes;
  }

  // Those of its labels that are in `set`.
  Labels among(const LabelSet& set) const {
    Labels found;
    std::ranges::copy_if(labels, std::back_inserter(found), [&](auto label) { return set[label]; });
    return found;
  }

  void sum_all_but(const LabelSet& kept) {
    const Labels summed = among(~kept);
    if (!summed.empty()) tensor = cast(sum(tensor, axes_of(summed)), tensor.dtype());
    labels = among(kept);
  }
};

// Takes the diagonal for each repeated label, and drops the axes that broadcast.
Factor make_factor(Factor factor, const Equation& equation) {
  auto& [tensor, labels] = factor;
  for (std::int64_t axis = tensor.rank() - 1; axis >= 0; --axis) {
    const std::int64_t label = labels[axis];
    const std::int64_t twin = std::ranges::find(labels, label) - labels.begin();
    if (twin != axis) {
      tensor = moveaxis(diagonal(tensor, 0, twin, axis), -1, twin);
    } else if (tensor.size(axis) != equation.extents[label]) {
      tensor = squeeze(tensor, axis);
    } else {
      continue;
    }
    labels.erase(labels.begin() + axis);
  }
  return factor;
}

// Chooses which two factors to multiply next, from their labels alone.
class Planner {
 public:
  struct Choice {
    std::size_t first = 0;
    std::size_t second = 1;
    double cost = 0;  // Multiplications, from here to the end.
  };

  explicit Planner(const Equation& equation)
      : extents_(equation.extents), output_(set_of(equation.output)) {
    for (std::int64_t label = 0; label < kLabelCount; ++label) {
      if (extents_[label] != 1) sized_.push_back(label);
    }
  }

  // The labels that must outlive the product of two factors.
  LabelSet needed(const std::vector<LabelSet>& factors, std::size_t i, std::size_t j) const {
    LabelSet set = output_;
    for (std::size_t other = 0; other < factors.size(); ++other) {
      if (other != i && other != j) set |= factors[other];
    }
    return set;
  }

  Choice choose(const std::vector<LabelSet>& factors) const {
    return factors.size() <= kMostSearched ? cheapest(factors) : most_shrinking(factors);
  }

 private:
  // Every order of this many factors, 2,700 of them, is tried.
  static constexpr std::size_t kMostSearched = 6;

  double size(const LabelSet& set) const {
    double count = 1;
    for (const std::int64_t label : sized_) {
      if (set[label]) count *= static_cast<double>(extents_[label]);
    }
    return count;
  }

  Choice cheapest(const std::vector<LabelSet>& factors) const {
    Choice best{.cost = factors.size() < 2 ? 0 : kInfinity};
    for (std::size_t j = 1; j < factors.size(); ++j) {
      for (std::size_t i = 0; i < j; ++i) {
        double cost = size(factors[i] | factors[j]);
        if (cost >= best.cost) continue;
        std::vector<LabelSet> rest = factors;
        rest[i] = (factors[i] | factors[j]) & needed(factors, i, j);
        rest.erase(rest.begin() + j);
        cost += cheapest(rest).cost;
        if (cost < best.cost) best = {i, j, cost};
      }
    }
    return best;
  }

  // Greedy: outer products go last, and otherwise what frees the most memory goes first.
  Choice most_shrinking(const std::vector<LabelSet>& factors) const {
    std::vector<int> holders(kLabelCount);
    for (const std::int64_t label : sized_) {
      for (const LabelSet& factor : factors) holders[label] += factor[label] ? 1 : 0;
    }
    Choice best;
    std::tuple least(true, kInfinity, kInfinity);
    for (std::size_t j = 1; j < factors.size(); ++j) {
      for (std::size_t i = 0; i < j; ++i) {
        const LabelSet shared = factors[i] & factors[j];
        LabelSet kept = factors[i] | factors[j];
        const double work = size(kept);
        for (const std::int64_t label : sized_) {
          if (shared[label] && holders[label] == 2 && !output_[label]) kept.reset(label);
        }
        const std::tuple rank(shared.none(), size(kept) - size(factors[i]) - size(factors[j]),
                              work);
        if (rank < least) std::tie(least, best) = std::tuple(rank, Choice{i, j});
      }
    }
    return best;
  }

  const std::vector<std::int64_t>& extents_;
  LabelSet output_;
  Labels sized_;
};

Factor multiply(const Factor& a, const Factor& b, const LabelSet& needed) {
  const LabelSet both = set_of(a.labels) & set_of(b.labels);
  const Labels shared = a.among(both & needed);
  const Labels summed = a.among(both & ~needed);
  const auto roles = [&](const Factor& x) {
    return AxisRoles{x.axes_of(shared), x.axes_of(x.among(~both)), x.axes_of(summed)};
  };
  return {contract(a.tensor, roles(a), b.tensor, roles(b)),
          joined({shared, a.among(~both), b.among(~both)})};
}

}  // namespace
}  // namespace internal

Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands) {
  using namespace internal;
  // Choosing the order takes cubic time.
  constexpr std::size_t kMostOperands = 64;
  if (operands.size() > kMostOperands)
    fail(ErrorKind::kInvalidArgument, "einsum: there are ", operands.size(),
         " operands, and may be ", kMostOperands);
  const Equation parsed = parse_equation(equation, map_each(operands, &Tensor::shape));
  std::vector<Factor> factors;
  for (const Tensor& operand : operands) {
    product_dtype("einsum", operands[0], operand);
    factors.push_back(make_factor({widened(operand), parsed.inputs[factors.size()]}, parsed));
  }

  const Planner planner(parsed);
  const auto label_sets = [&] {
    return map_each(factors, [](const Factor& factor) { return set_of(factor.labels); });
  };
  const std::vector<LabelSet> given = label_sets();
  for (std::size_t i = 0; i < factors.size(); ++i) {
    factors[i].sum_all_but(planner.needed(given, i, i));
  }
  while (factors.size() > 1) {
    const std::vector<LabelSet> sets = label_sets();
    const auto [i, j, cost] = planner.choose(sets);
    factors[i] = multiply(factors[i], factors[j], planner.needed(sets, i, j));
    factors.erase(factors.begin() + j);
  }
  return narrowed(transpose(factors[0].tensor, factors[0].axes_of(parsed.output)),
                  operands[0].dtype());
}

}  // namespace reel
