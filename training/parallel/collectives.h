#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "reel/core/tensor/variable.h"
#include "reel/training/parallel/process_group.h"

// What ranks do together. Every rank must make the same calls, in the same order.
namespace reel::internal {

// These trust that every rank gives the same type, or the same length.
Tensor sum_over(const ProcessGroup& group, const Tensor& x);
std::vector<double> sum_over(const ProcessGroup& group, const std::vector<double>& numbers);
bool holds_anywhere(const ProcessGroup& group, bool condition);

// Rank 0's. The text may have any length.
Tensor first_ranks(const ProcessGroup& group, const Tensor& x);
std::string first_ranks(const ProcessGroup& group, std::string text);

// Throws on every rank, in the name of `caller`, unless they all state the same facts.
void require_agreement(const ProcessGroup& group, std::string_view caller,
                       const std::vector<std::string>& facts);

// Throws on every rank, in the name of `caller`, unless the Variables have the same bits on all.
void require_same_weights(const ProcessGroup& group, std::string_view caller,
                          const std::vector<Variable>& variables);

// Gives the Variables rank 0's values, once their names and types are seen to agree.
void synchronize(const ProcessGroup& group, std::string_view caller,
                 const std::vector<NamedVariable>& variables);

}  // namespace reel::internal
