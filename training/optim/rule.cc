#include "reel/training/optim/rule.h"

#include <algorithm>
#include <utility>

#include "reel/core/base/fail.h"
#include "reel/core/ops/creation.h"

namespace reel::optim {
namespace {

template <typename Named>
std::size_t position_of(const Rule& rule, const std::vector<Named>& all, const char* kind,
                        std::string_view name) {
  const auto found = std::ranges::find(all, name, &Named::name);
  if (found == all.end())
    internal::fail(ErrorKind::kInvalidArgument, rule.name, ": it has no ", kind, " \"", name, '"');
  return found - all.begin();
}

}  // namespace

Slot Slot::counter(std::string name) {
  return {std::move(name),
          [](const Tensor& weight) { return zeros({}, DType::kI32, weight.device()); }};
}

Update::Update(const Rule& rule, Tensor present, Tensor slope, std::span<Tensor> slots,
               std::span<const Tensor> settings)
    : weight(std::move(present)),
      gradient(std::move(slope)),
      rule_(&rule),
      slots_(slots),
      settings_(settings) {}

Tensor& Update::slot(std::string_view name) const {
  return slots_[position_of(*rule_, rule_->slots, "slot", name)];
}

const Tensor& Update::setting(std::string_view name) const {
  return settings_[position_of(*rule_, rule_->settings, "setting", name)];
}

}  // namespace reel::optim
