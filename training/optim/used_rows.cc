#include "reel/training/optim/used_rows.h"

#include <algorithm>
#include <bit>

#include <absl/container/flat_hash_map.h>

#include "reel/autograd/path.h"
#include "reel/core/ir/primitives.h"
#include "reel/core/ops.h"
#include "reel/core/tensor/variable_state.h"
#include "reel/training/optim/optimizer_state.h"

namespace reel::internal {
namespace {

// A step has to look up less than this part of a table.
constexpr std::int64_t kLeastSparsity = 16;

}  // namespace

RowLists rows_looked_up(const Tensor& loss, const optim::Optimizer& optimizer) {
  // The lists of each parameter that has no other use so far.
  absl::flat_hash_map<const Origin*, std::vector<Tensor>> found;
  for (const UpdateGroup& group : state_of(optimizer).groups) {
    for (const Variable& parameter : group.parameters) {
      if (group.rule.skips_zero_rows && parameter.shape().size() == 2) found[&state_of(parameter)];
    }
  }
  if (found.empty()) return {};
  Path path({&loss, 1}, [&](const Origin& origin) { return found.contains(&origin); });
  for (const Path::Stop& stop : path.stops()) {
    if (stop.is_target) continue;
    for (const Tensor& input : stop.entry().inputs()) {
      const auto table = found.find(origin_of(input));
      if (table == found.end()) continue;
      if (stop.entry().op() != &kTake ||
          stop.entry().input(1).size() * kLeastSparsity > input.size(0)) {
        found.erase(table);
      } else {
        table->second.push_back(cast(flatten(stop.entry().input(1)), DType::kI32));
      }
    }
  }

  RowLists lists;
  for (const Variable& parameter : optimizer.parameters()) {
    const auto table = found.find(&state_of(parameter));
    if (table == found.end() || table->second.empty()) continue;
    lists.first.push_back(parameter);
    lists.second.push_back(concat(table->second));
  }
  return lists;
}

Tensor rows_for(const RowLists& lists, const Variable& table) {
  const auto place = std::ranges::find_if(lists.first, std::bind_front(&Variable::aliases, &table));
  return place != lists.first.end() ? lists.second[place - lists.first.begin()] : Tensor();
}

RowLists in_both(const RowLists& first, const RowLists& second) {
  RowLists both;
  for (std::size_t i = 0; i < first.first.size(); ++i) {
    const Tensor more = rows_for(second, first.first[i]);
    if (!more.defined()) continue;
    both.first.push_back(first.first[i]);
    both.second.push_back(concat({first.second[i], more}));
  }
  return both;
}

void UsedRows::add_step(const RowLists& lists) {
  for (std::size_t i = 0; i < lists.first.size(); ++i) {
    const Variable& variable = lists.first[i];
    auto table = std::ranges::find_if(
        tables_, [&](const Table& each) { return each.variable.aliases(variable); });
    if (table == tables_.end()) table = tables_.insert(table, {variable, {}});
    table->lists.push_back(lists.second[i]);
  }
}

RowLists UsedRows::of_all_steps(std::int64_t steps) const {
  RowLists all;
  for (const auto& [variable, lists] : tables_) {
    if (std::ssize(lists) != steps) continue;
    const Tensor rows = concat(lists);
    if (rows.size() == 0) continue;
    const auto padded =
        static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(rows.size())));
    all.first.push_back(variable);
    all.second.push_back(concat({rows, broadcast_to(rows[0], {padded - rows.size()})}));
  }
  return all;
}

}  // namespace reel::internal
