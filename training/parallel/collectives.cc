#include "reel/training/parallel/collectives.h"

#include <algorithm>
#include <functional>

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include "reel/core/base/fail.h"
#include "reel/core/base/map_each.h"
#include "reel/core/tensor/host_memory.h"
#include "reel/core/tensor/tensor_data.h"
#include "reel/training/state.h"

namespace reel::internal {
namespace {

std::byte* bytes_at(void* first) { return static_cast<std::byte*>(first); }

Tensor dense_on_host(const Tensor& x) { return densify(without_history(x).to(Device::cpu())); }

}  // namespace

Tensor sum_over(const ProcessGroup& group, const Tensor& x) {
  const Tensor mine = dense_on_host(x);
  const auto fill = [&](void* total) {
    transport_of(group).sum(x.dtype(), data_of(mine).host(), bytes_at(total), x.size());
  };
  return make_filled(x.dtype(), x.shape(), fill, x.device());
}

std::vector<double> sum_over(const ProcessGroup& group, const std::vector<double>& numbers) {
  std::vector<double> totals(numbers.size());
  transport_of(group).sum(DType::kF64, reinterpret_cast<const std::byte*>(numbers.data()),
                          bytes_at(totals.data()), std::ssize(numbers));
  return totals;
}

bool holds_anywhere(const ProcessGroup& group, bool condition) {
  return group.size() == 1 ? condition : sum_over(group, {condition ? 1.0 : 0.0})[0] > 0;
}

Tensor first_ranks(const ProcessGroup& group, const Tensor& x) {
  const std::int64_t bytes = type_of(x).bytes();
  const auto fill = [&](void* out) {
    if (group.rank() == 0) std::copy_n(data_of(dense_on_host(x)).host(), bytes, bytes_at(out));
    transport_of(group).broadcast(bytes_at(out), bytes);
  };
  return make_filled(x.dtype(), x.shape(), fill, x.device());
}

std::string first_ranks(const ProcessGroup& group, std::string text) {
  std::int64_t length = std::ssize(text);
  transport_of(group).broadcast(bytes_at(&length), sizeof length);
  text.resize(length);
  transport_of(group).broadcast(bytes_at(text.data()), length);
  return text;
}

void require_agreement(const ProcessGroup& group, std::string_view caller,
                       const std::vector<std::string>& facts) {
  const std::string mine = absl::StrJoin(facts, "\n");
  const std::string first = first_ranks(group, mine);
  if (!holds_anywhere(group, mine != first)) return;
  if (mine == first)
    fail(ErrorKind::kInvalidArgument, caller, ": another rank differs from rank 0");
  const auto lines_of = [](const std::string& text) -> std::vector<std::string> {
    return absl::StrSplit(text + "\nno more", '\n');
  };
  const std::vector<std::string> here = lines_of(mine);
  const std::vector<std::string> there = lines_of(first);
  const auto [ours, theirs] =
      std::mismatch(here.begin(), here.end() - 1, there.begin(), there.end() - 1);
  fail(ErrorKind::kInvalidArgument, caller, ": rank ", group.rank(), " has ", *ours,
       ", where rank 0 has ", *theirs);
}

void require_same_weights(const ProcessGroup& group, std::string_view caller,
                          const std::vector<Variable>& variables) {
  if (group.size() == 1) return;
  const auto hash_of = [](const Variable& variable) {
    return std::hash<std::string>()(bytes_of(variable.value(), "require_same_weights"));
  };
  const std::string mine = absl::StrJoin(map_each(variables, hash_of), " ");
  if (!holds_anywhere(group, mine != first_ranks(group, mine))) return;
  fail(ErrorKind::kInvalidArgument, caller, ": the weights differ between the ", group.size(),
       " ranks; each must make the same updates, on the same kind of device");
}

void synchronize(const ProcessGroup& group, std::string_view caller,
                 const std::vector<NamedVariable>& variables) {
  const std::vector<NamedVariable> distinct = without_aliases(variables);
  require_agreement(group, caller, map_each(distinct, [](const NamedVariable& named) {
                      return to_text('"', named.name, "\" of ", type_of(named.variable.value()));
                    }));
  for (const auto& [name, variable] : distinct)
    variable.assign(first_ranks(group, variable.value()));
}

}  // namespace reel::internal
