#pragma once

#include <memory>
#include <vector>

#include "reel/graph/graph.h"

namespace reel {
namespace internal {
class TapeRecorder;
}  // namespace internal

// Records the eager work of its thread, from its construction until the first `to_graph` or its
// destruction. A thread can have one Tape recording at a time, and none inside a compiled function.
class Tape {
 public:
  Tape();
  ~Tape();
  Tape(const Tape&) = delete;
  Tape& operator=(const Tape&) = delete;

  // The work that leads from `inputs` to `outputs`, and every assignment to a Variable. Any other
  // tensor that it used becomes a constant. Throws kTrace if something that would differ from call
  // to call was read, as with `item`, or came from another device.
  Graph to_graph(const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs);
  Graph to_graph(const std::vector<NamedTensor>& inputs, const std::vector<NamedTensor>& outputs);

 private:
  void stop();

  std::unique_ptr<internal::TapeRecorder> builder_;
};

}  // namespace reel
