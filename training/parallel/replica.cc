#include "reel/training/parallel/replica.h"

#include <algorithm>
#include <array>
#include <bit>
#include <ranges>

#include "reel/autograd/backward.h"
#include "reel/core/base/fail.h"
#include "reel/core/base/map_each.h"
#include "reel/core/dispatch/context.h"
#include "reel/core/ops.h"
#include "reel/training/parallel/collectives.h"
#include "reel/training/parallel/shard.h"
#include "reel/training/state.h"

namespace reel::internal {
namespace {

// The ranks compare their weights at each call whose number is a power of two, or a multiple of
// this.
constexpr std::uint64_t kCallsBetweenComparisons = 1024;

}  // namespace

// What this rank's rows gave.
struct Replica::Share {
  std::int64_t rows = 0;
  ScoreTotal loss;
  Gradients gradients;
  std::uint64_t draws = 0;
  std::vector<Tensor> before;  // For each Variable, its earlier value if it was assigned.
};

// What the ranks must agree on before they exchange gradients.
struct Replica::Tally {
  std::int64_t rows = 0;
  ScoreTotal loss;
  std::uint64_t most_draws = 0;
  std::vector<Variable> reached;      // The parameters that have a gradient on some rank.
  std::vector<std::size_t> assigned;  // The positions of the Variables that some rank assigned.
};

Replica::Replica(ProcessGroup group, std::vector<Variable> parameters,
                 const std::vector<NamedVariable>& variables, Loss loss, bool is_compiled)
    : group_(std::move(group)),
      parameters_(std::move(parameters)),
      variables_(map_each(without_aliases(variables), &NamedVariable::variable)) {
  pass_ = [loss = std::move(loss), wanted = parameters_](const AnyBatch& batch) {
    AssignmentLog log;
    const BatchScore score = loss(batch);
    const Tensor& value = score.value;
    Gradients gradients = backward(value, wanted);
    return PassResults(stop_gradient(value),
                       score.weight(working_dtype(value.dtype()), value.device()), score.is_sum,
                       std::move(gradients), log.stop());
  };
  if (is_compiled) pass_ = compiled_ = compile(pass_);

  const Generator& generator = default_generator();
  std::array words = {generator.seed(), generator.position()};
  transport_of(group_).broadcast(reinterpret_cast<std::byte*>(words.data()), sizeof words);
  generator.reset(words[0], words[1]);
}

Replica::Share Replica::work_on(const AnyBatch& batch) const {
  Share share{.rows = batch.rows(), .before = std::vector<Tensor>(variables_.size())};
  if (share.rows == 0) return share;

  const Generator& generator = default_generator();
  const std::uint64_t start = generator.position();
  const ShardDraws draws(Shard(group_), generator.seed(), start);
  const Device device = parameters_.front().device();
  auto [loss, divisor, is_sum, gradients, assignments] = pass_(batch.to(device));
  for (const auto& [variable, before] : std::views::reverse(assignments)) {
    const auto known =
        std::ranges::find_if(variables_, std::bind_front(&Variable::aliases, &variable));
    if (known == variables_.end()) {
      fail(ErrorKind::kInvalidArgument, "the loss assigns Variable \"", variable.name(),
           "\", which is not the model's, so ranks cannot keep it alike; give the model that has "
           "it");
    }
    share.before[known - variables_.begin()] = before;
  }
  share.loss.add({loss, share.rows, divisor, is_sum});
  // A shard whose labels are all ignored has the gradients of 0 / 0.
  if (share.loss.weight != 0) share.gradients = std::move(gradients);
  share.draws = generator.position() - start;
  return share;
}

// It all goes in one message, as numbers to be summed.
Replica::Tally Replica::tally(const Share& share) const {
  std::vector<double> mine = {static_cast<double>(share.rows), share.loss.weighted,
                              share.loss.weight, share.loss.sums};
  for (int rank = 0; rank < group_.size(); ++rank)
    mine.push_back(rank == group_.rank() ? static_cast<double>(share.draws) : 0);
  for (const Variable& parameter : parameters_)
    mine.push_back(share.gradients.contains(parameter) ? 1 : 0);
  for (const Tensor& before : share.before) mine.push_back(before.defined() ? 1 : 0);

  const std::vector<double> totals = sum_over(group_, mine);
  Tally all{.rows = static_cast<std::int64_t>(totals[0]),
            .loss = {totals[1], totals[2], totals[3]}};
  auto next = totals.begin() + 4;
  for (int rank = 0; rank < group_.size(); ++rank)
    all.most_draws = std::max(all.most_draws, static_cast<std::uint64_t>(*next++));
  for (const Variable& parameter : parameters_) {
    if (*next++ > 0) all.reached.push_back(parameter);
  }
  for (std::size_t i = 0; i < variables_.size(); ++i) {
    if (*next++ > 0) all.assigned.push_back(i);
  }
  return all;
}

Gradients Replica::combine(const Share& share, const Tally& all) const {
  const std::vector<Tensor> sums = buckets_.weighted_sum(
      group_, map_each(all.reached, [&](const Variable& p) { return share.gradients[p]; }),
      all.loss.sums > 0 ? 1 : share.loss.weight / all.loss.weight);
  Gradients gradients;
  for (std::size_t i = 0; i < sums.size(); ++i) gradients.set(all.reached[i], sums[i]);
  return gradients;
}

Replica::Whole Replica::differentiate(const AnyBatch& batch) const {
  forbid_while_tracing("exchange gradients between ranks");
  ++calls_;
  if (calls_ > 1 && (std::has_single_bit(calls_) || calls_ % kCallsBetweenComparisons == 0))
    require_same_weights(group_, "a training step", parameters_);
  const Share share = work_on(batch);
  const Tally all = tally(share);
  if (all.rows == 0) fail(ErrorKind::kShape, "the batch has no rows on any rank");

  // Every Generator moves on alike, so that rank 0's can resume them all.
  const Generator& generator = default_generator();
  generator.reset(generator.seed(), generator.position() + all.most_draws);
  AssignmentLog::Entries replaced;
  for (const std::size_t i : all.assigned) {
    const Variable& variable = variables_[i];
    replaced.emplace_back(variable, share.before[i].defined() ? share.before[i] : variable.value());
    variable.assign(first_ranks(group_, variable.value()));
  }
  const Variable& first = parameters_.front();
  const auto number = [&](double value) {
    return full({}, value, working_dtype(first.dtype()), first.device());
  };
  const bool is_sum = all.loss.sums > 0;
  return {{number(all.loss.result()), all.rows, number(is_sum ? 1 : all.loss.weight), is_sum},
          combine(share, all),
          std::move(replaced)};
}

}  // namespace reel::internal
