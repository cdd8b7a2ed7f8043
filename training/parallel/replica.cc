#include "reel/training/parallel/replica.h"

#include <algorithm>

#include <absl/cleanup/cleanup.h>
#include <absl/container/flat_hash_set.h>

#include "reel/autograd/backward.h"
#include "reel/core/column.h"
#include "reel/core/fail.h"
#include "reel/core/ops.h"
#include "reel/core/random.h"
#include "reel/core/recorder.h"
#include "reel/core/tensor_data.h"
#include "reel/training/optim/parameters.h"
#include "reel/training/parallel/collectives.h"

namespace reel::internal {

// What this rank's rows gave.
struct Replica::Share {
  std::int64_t rows = 0;
  double loss = 0;
  Gradients gradients;
  std::uint64_t draws = 0;
  std::vector<bool> assigned;  // For each buffer.
};

// What the ranks must agree on before they exchange gradients.
struct Replica::Tally {
  std::int64_t rows = 0;
  double loss = 0;
  std::uint64_t most_draws = 0;
  std::vector<Variable> reached;   // The parameters that have a gradient on some rank.
  std::vector<Variable> assigned;  // The buffers that some rank assigned.
};

Replica::Replica(ProcessGroup group, std::vector<Variable> parameters,
                 const std::vector<NamedVariable>& variables, Loss loss, bool is_compiled)
    : group_(std::move(group)), parameters_(std::move(parameters)) {
  absl::flat_hash_set<const VariableState*> seen;
  for (const Variable& parameter : parameters_) seen.insert(&state_of(parameter));
  for (const auto& [name, variable] : variables) {
    if (seen.insert(&state_of(variable)).second) buffers_.push_back(variable);
  }
  loss_and_gradients_ = [loss = std::move(loss), wanted = parameters_](const Tensor& input,
                                                                       const Tensor& target) {
    const Tensor value = loss(input, target);
    return std::pair(stop_gradient(value), backward(value, wanted));
  };
  if (is_compiled) loss_and_gradients_ = compile(loss_and_gradients_);
}

Replica::Share Replica::work_on(const Tensor& input, const Tensor& target) const {
  Share share{.rows = row_count(input), .assigned = std::vector<bool>(buffers_.size())};
  if (share.rows == 0) return share;

  const Generator& generator = default_generator();
  const std::uint64_t seed = generator.seed();
  const std::uint64_t start = generator.position();
  const absl::Cleanup restore = [&] { generator.reset(seed, start); };
  generator.reset(Part{group_.rank(), group_.size()}.seed_from(seed), start);

  // While a value is held, its Variable cannot be written in place, so new storage means a change.
  const std::vector<Tensor> before = column(buffers_, &Variable::value);
  const Device device = parameters_.front().device();
  auto [loss, gradients] = loss_and_gradients_(input.to(device), target.to(device));
  for (std::size_t i = 0; i < buffers_.size(); ++i)
    share.assigned[i] = data_of(buffers_[i].value()).storage != data_of(before[i]).storage;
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
  mine.insert(mine.end(), share.assigned.begin(), share.assigned.end());

  const std::vector<double> totals = sum_over(group_, mine);
  Tally all{.rows = static_cast<std::int64_t>(totals[0]), .loss = totals[1] / totals[0]};
  auto next = totals.begin() + 2;
  for (int rank = 0; rank < group_.size(); ++rank)
    all.most_draws = std::max(all.most_draws, static_cast<std::uint64_t>(*next++));
  const auto is_marked = [&](const Variable& /*variable*/) { return *next++ > 0; };
  std::ranges::copy_if(parameters_, std::back_inserter(all.reached), is_marked);
  std::ranges::copy_if(buffers_, std::back_inserter(all.assigned), is_marked);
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
  for (const Variable& buffer : all.assigned) buffer.assign(first_ranks(group_, buffer.value()));
  const Variable& first = parameters_.front();
  return {full({}, all.loss, wide_dtype(real_dtype(first.dtype())), first.device()),
          average(share, all), all.rows};
}

}  // namespace reel::internal
