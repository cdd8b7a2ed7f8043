#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "reel/training/optim/optimizer.h"

namespace reel::internal {

// Some tables, and for each a list of row numbers.
using RowLists = std::pair<std::vector<Variable>, std::vector<Tensor>>;

// The optimizer's parameters that `loss` only looks up a few rows of, with those rows. It leaves
// out any whose update touches every row anyway.
RowLists rows_looked_up(const Tensor& loss, const optim::Optimizer& optimizer);

// Remembers the rows that the steps of an accumulation looked up, so that its update can skip the
// others.
class UsedRows {
 public:
  void add_step(const RowLists& lists);

  // One list for each table that every step has named, if there were `steps` of them. It is padded
  // with repeats to a power of two, so that few plans serve all the lengths.
  RowLists of_all_steps(std::int64_t steps) const;

  void clear() { *this = {}; }

 private:
  struct Table {
    Variable variable;
    std::vector<Tensor> lists;  // One to a step.
  };

  std::vector<Table> tables_;
};

// The list that `lists` has for `table`, or an undefined tensor.
Tensor rows_for(const RowLists& lists, const Variable& table);

// The tables that both have, each with the rows of either.
RowLists in_both(const RowLists& first, const RowLists& second);

}  // namespace reel::internal
