#include "reel/graph/plan/relay.h"

#include <algorithm>
#include <deque>
#include <ranges>

#include "reel/core/dispatch/backend.h"
#include "reel/core/dispatch/transfer.h"
#include "reel/graph/plan/profile_log.h"
#include "reel/graph/plan/split.h"

namespace reel::internal {

Relay::Relay(const Function& optimized, Workspace& workspace)
    : value_count_(optimized.values.size()) {
  for (const Port& input : optimized.inputs) arguments_.push_back(input.value);
  for (const Draw& draw : optimized.draws) arguments_.push_back(draw.value);
  for (const Port& output : optimized.outputs) outputs_.push_back(output.value);

  const std::vector<Piece> pieces = split_by_device(optimized);
  const auto writes = [](const Piece& piece) {
    return piece.graph && piece.graph->results().size() > piece.outputs.size();
  };
  first_writer_ = std::ranges::find_if(pieces, writes) - pieces.begin();
  for (const auto& [device, inputs, outputs, graph] : pieces) {
    legs_.push_back({device, inputs, outputs});
    if (std::ranges::count(devices_, device) == 0) devices_.push_back(device);
    if (!graph) continue;
    legs_.back().runner.reset(new Runner);
    legs_.back().runner->prepare(*graph, workspace);
  }

  std::vector<bool> is_needed(value_count_);
  for (const ValueId output : outputs_) is_needed[output] = true;
  for (Leg& leg : std::views::reverse(legs_)) {
    for (const ValueId input : leg.inputs) {
      if (!is_needed[input]) leg.spent.push_back(input);
      is_needed[input] = true;
    }
  }
}

SmallVector<Tensor, 4> Relay::run(std::span<const Tensor> arguments, ProfileLog* log) const {
  std::vector<Tensor> values(value_count_);
  for (std::size_t i = 0; i < arguments.size(); ++i)
    values[arguments_[i]] = without_history(arguments[i]);
  const auto gather = [&](const ValueIds& ids) {
    SmallVector<Tensor, 4> tensors;
    for (const ValueId id : ids) tensors.push_back(values[id]);
    return tensors;
  };
  const auto keep = [&](const Leg& leg, const SmallVector<Tensor, 4>& results) {
    for (std::size_t i = 0; i < results.size(); ++i) values[leg.outputs[i]] = results[i];
  };
  for (const Leg& leg : std::span(legs_).first(first_writer_)) {
    if (leg.runner) {
      keep(leg, leg.runner->run(gather(leg.inputs), log));
    } else {
      keep(leg, {copy_to_device(values[leg.inputs[0]], leg.device)});
    }
    for (const ValueId value : leg.spent) values[value] = {};
  }

  // All that can fail on any device comes before the first write: a bad index, or an allocation.
  const std::span<const Leg> writers = std::span(legs_).subspan(first_writer_);
  if (!writers.empty()) {
    for (const Device device : devices_)
      backend_for(device).raise_late_errors(device, Lateness::kAny);
  }
  std::deque<Runner::BoundCall> calls;
  for (const Leg& leg : writers)
    keep(leg, calls.emplace_back(*leg.runner, gather(leg.inputs)).outputs);
  // An argument that is returned may be memory that the caller lent.
  SmallVector<Tensor, 4> outputs = gather(outputs_);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (std::ranges::count(arguments_, outputs_[i]) > 0)
      outputs[i] = dense_copy(data_of(outputs[i]));
  }
  for (std::size_t i = 0; i < writers.size(); ++i)
    writers[i].runner->launch(calls[i], log, ProfileLog::Clock::now());
  return outputs;
}

}  // namespace reel::internal
