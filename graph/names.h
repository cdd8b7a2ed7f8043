#pragma once

#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "reel/core/ir/function.h"

namespace reel::internal {

// Hands out names that differ from one another.
class UniqueNames {
 public:
  // `stem` itself if it is free, and otherwise "stem#2", "stem#3" and so on.
  std::string claim(const std::string& stem);

 private:
  absl::flat_hash_map<std::string, int> last_suffix_;
};

// Names the graph's inputs, outputs and Variables. Either list may be empty, and a port that it
// gives no name is numbered.
void assign_names(Function& graph, const std::vector<std::string>& inputs,
                  const std::vector<std::string>& outputs);

}  // namespace reel::internal
