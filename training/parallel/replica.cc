#include "reel/training/parallel/replica.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "reel/autograd/backward.h"
#include "reel/core/column.h"
#include "reel/core/fail.h"
#include "reel/core/ops.h"
#include "reel/core/recorder.h"
#include "reel/training/parallel/collectives.h"
#include "reel/training/parallel/shard.h"
#include "reel/training/state.h"

namespace reel::internal {

// What this rank's rows gave.
struct Replica::Share {
  std::int64_t rows = 0;
  double loss = 0;
  Gradients gradients;
  std::uint64_t draws = 0;
  std::vector<Tensor> before;  // For each Variable, its earlier value if it was assigned.
};

// What the ranks must agree on before they exchange gradients.
struct Replica::Tally {
  std::int64_t rows = 0;
  double loss = 0;
  std::uint64_t most_draws = 0;
  std::vector<Variable> reached;      // The parameters that have a gradient on some rank.
  std::vector<std::size_t> assigned;  // The positions of the Variables that some rank assigned.
};

Replica::Replica(ProcessGroup group, std::vector<Variable> parameters,
                 const std::vector<NamedVariable>& variables, Loss loss, bool is_compiled)
    : group_(std::move(group)),
      parameters_(std::move(parameters)),
      variables_(column(without_aliases(variables), &NamedVariable::variable)) {
  pass_ = [loss = std::move(loss), wanted = parameters_](const Tensor& input,
                                                         const Tensor& target) {
    const AssignmentLog log;
    const Tensor value = loss(input, target);
    Gradients gradients = backward(value, wanted);
    return std::tuple(stop_gradient(value), std::move(gradients), log.entries());
  };
  if (is_compiled) pass_ = compile(pass_);

  const Generator& generator = default_generator();
  std::array words = {generator.seed(), generator.position()};
  transport_of(group_).broadcast(reinterpret_cast<std::byte*>(words.data()), sizeof words);
  generator.reset(words[0], words[1]);
}

Replica::Share Replica::work_on(const Tensor& input, const Tensor& target) const {
  Share share{.rows = row_count(input), .before = std::vector<Tensor>(variables_.size())};
  if (share.rows == 0) return share;

  const Generator& generator = default_generator();
  const std::uint64_t start = generator.position();
  const ShardDraws draws(Shard(group_), generator.seed(), start);
  const Device device = parameters_.front().device();
  auto [loss, gradients, assignments] = pass_(input.to(device), target.to(device));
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
  share.loss = read_number(loss);
  share.gradients = std::move(gradients);
  share.draws = generator.position() - start;
  return share;
}

// It all goes in one message, as numbers to be summed.
Replica::Tally Replica::tally(const Share& share) const {
  const auto rows = static_cast<double>(share.rows);
  std::vector<double> mine = {rows, rows * share.loss};
  for (int rank = 0; rank < group_.size(); ++rank)
    mine.push_back(rank == group_.rank() ? static_cast<double>(share.draws) : 0);
  for (const Variable& parameter : parameters_)
    mine.push_back(share.gradients.contains(parameter) ? 1 : 0);
  for (const Tensor& before : share.before) mine.push_back(before.defined() ? 1 : 0);

  const std::vector<double> totals = sum_over(group_, mine);
  Tally all{.rows = static_cast<std::int64_t>(totals[0]), .loss = totals[1] / totals[0]};
  auto next = totals.begin() + 2;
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

Gradients Replica::average(const Share& share, const Tally& all) const {
  const std::vector<Tensor> means = buckets_.weighted_sum(
      group_, column(all.reached, [&](const Variable& p) { return share.gradients[p]; }),
      static_cast<double>(share.rows) / static_cast<double>(all.rows));
  Gradients gradients;
  for (std::size_t i = 0; i < means.size(); ++i) gradients.set(all.reached[i], means[i]);
  return gradients;
}

Replica::Mean Replica::differentiate(const Tensor& input, const Tensor& target) const {
  forbid_while_tracing("exchange gradients between ranks");
  const Share share = work_on(input, target);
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
  return {full({}, all.loss, working_dtype(first.dtype()), first.device()), average(share, all),
          all.rows, std::move(replaced)};
}

}  // namespace reel::internal
