#include "reel/graph/trace/tape.h"

#include <algorithm>

#include "reel/core/base/map_each.h"
#include "reel/core/dispatch/context.h"
#include "reel/graph/names.h"
#include "reel/graph/trace/tape_recorder.h"

namespace reel {

using namespace internal;

Tape::Tape() : builder_(std::make_unique<TapeRecorder>()) {
  if (context.recorder != nullptr) {
    fail(ErrorKind::kTrace,
         "cannot start a Tape while another records, or inside a compiled function");
  }
  context.recorder = builder_.get();
}

Tape::~Tape() { stop(); }

void Tape::stop() {
  if (context.recorder == builder_.get()) context.recorder = nullptr;
}

Graph Tape::to_graph(const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs) {
  const auto unnamed = [](const Tensor& tensor) { return NamedTensor{"", tensor}; };
  return to_graph(map_each(inputs, unnamed), map_each(outputs, unnamed));
}

Graph Tape::to_graph(const std::vector<NamedTensor>& inputs,
                     const std::vector<NamedTensor>& outputs) {
  stop();
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const auto is_input = [&](const NamedTensor& output) {
      return &data_of(output.tensor) == &data_of(inputs[i].tensor);
    };
    if (builder_->has_seen(inputs[i].tensor) || std::ranges::any_of(outputs, is_input)) continue;
    fail(ErrorKind::kTrace, "to_graph: no op on the tape used input ", i,
         "; start the Tape before the work, and pass the very tensor that the work read");
  }
  const std::vector<Tensor> sources = map_each(inputs, &NamedTensor::tensor);
  Function graph = builder_->finish(sources, map_each(outputs, &NamedTensor::tensor));
  builder_->check_nothing_is_frozen(graph, sources);
  assign_names(graph, map_each(inputs, &NamedTensor::name), map_each(outputs, &NamedTensor::name));
  return make_graph(std::move(graph));
}

}  // namespace reel
