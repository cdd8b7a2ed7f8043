#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "reel/graph/plan/runner.h"

namespace reel::internal {

// The steady work of a plan, such as packing its weights. It runs again only when one of the
// Variables that it reads has changed. Many threads may use it at once.
class Prelude {
 public:
  struct Results {
    SmallVector<Tensor, 4> tensors;
    std::uint64_t version;  // The sum of those of the Variables, none of which ever falls.
  };

  // The workspace's prelude that does `work`, which is new if no other plan has the same.
  static std::shared_ptr<const Prelude> shared(Function work, Workspace& workspace);

  explicit Prelude(Function work);

  std::shared_ptr<const Results> results() const;

 private:
  Function work_;
  Runner runner_;
  mutable std::atomic<std::shared_ptr<const Results>> latest_;
};

}  // namespace reel::internal
