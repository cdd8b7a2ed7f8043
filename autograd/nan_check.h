#pragma once

#include <memory>

namespace reel {

// While one of these lives, its thread follows each NaN from the op that made it. Once a NaN is
// in a loss or a gradient of `backward`, is assigned to a Variable, is returned by a compiled
// function or is read, a kNan error names that op, its layer and what its inputs held. A NaN that
// `where` or the like discards is no error.
//
// Compiled functions run op by op under it, and every result is inspected, so it is slow.
class NanCheck {
 public:
  NanCheck();
  ~NanCheck();
  NanCheck(const NanCheck&) = delete;
  NanCheck& operator=(const NanCheck&) = delete;

 private:
  class Watcher;
  std::unique_ptr<Watcher> watcher_;
};

}  // namespace reel
