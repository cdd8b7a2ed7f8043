#include "reel/graph/plan/prelude.h"

#include "reel/core/dispatch/context.h"
#include "reel/core/tensor/variable_state.h"
#include "reel/graph/compare.h"

namespace reel::internal {

std::shared_ptr<const Prelude> Prelude::shared(Function work, Workspace& workspace) {
  std::erase_if(workspace.preludes, [](const auto& prelude) { return prelude.expired(); });
  for (const std::weak_ptr<const Prelude>& each : workspace.preludes) {
    std::shared_ptr<const Prelude> known = each.lock();
    if (known && !find_difference(known->work_, work) &&
        std::ranges::equal(known->work_.values, work.values, [](const Value& a, const Value& b) {
          return a.type == b.type && a.device == b.device;
        }))
      return known;
  }
  auto made = std::make_shared<const Prelude>(std::move(work));
  workspace.preludes.push_back(made);
  return made;
}

Prelude::Prelude(Function work) : work_(std::move(work)) {
  Workspace own;
  runner_.prepare(work_, own);
}

std::shared_ptr<const Prelude::Results> Prelude::results() const {
  std::uint64_t version = 0;
  for (const Runner::Binding& variable : runner_.variables_) {
    version += variable.state->version();
    if (context.observer != nullptr)
      StateObserver::notify(&StateObserver::on_use, variable_of(*variable.state));
  }
  std::shared_ptr<const Results> results = latest_.load();
  if (results && results->version == version) return results;
  // The old ones go first, so that the new ones can have their memory.
  latest_.store(results = nullptr);
  results = std::make_shared<const Results>(Results{runner_.run({}, /*log=*/nullptr), version});
  latest_.store(results);
  return results;
}

}  // namespace reel::internal
