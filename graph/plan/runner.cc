#include "reel/graph/plan/runner.h"

#include "reel/core/dispatch/context.h"
#include "reel/core/tensor/per_device.h"
#include "reel/core/tensor/variable_state.h"
#include "reel/graph/passes/passes.h"
#include "reel/graph/passes/steady.h"
#include "reel/graph/plan/prelude.h"
#include "reel/graph/plan/profile_log.h"
#include "reel/graph/plan/relay.h"
#include "reel/graph/plan/split.h"

namespace reel::internal {
namespace {

constinit PerDevice<Prepare> preparers;

}  // namespace

void register_plans(std::string_view backend, const Prepare* prepare) {
  preparers.add(backend, prepare);
}

Runner::Runner(const Function& graph, Workspace& workspace) {
  Function optimized = optimize(graph);
  if (std::optional<Function> work = take_out_steady_work(optimized))
    prelude_ = Prelude::shared(*std::move(work), workspace);
  prepare(optimized, workspace);
}

void Runner::prepare(const Function& optimized, Workspace& workspace) {
  for (const Draw& draw : optimized.draws)
    draws_.emplace_back(draw, optimized.values[draw.value].device);
  for (const VariableSlot& slot : optimized.variables) {
    variables_.push_back({Ref(&state_of(slot.variable)), slot.after != kNoValue});
  }
  if (spans_devices(optimized)) {
    relay_ = std::make_shared<const Relay>(optimized, workspace);
    return;
  }
  plan_ = std::make_shared<const Plan>(make_plan(optimized));
  for (const Constant& constant : optimized.constants)
    constants_.push_back(densify(constant.tensor));
  for (const Port& output : optimized.outputs) outputs_.push_back(optimized.type(output.value));
  executable_ = preparers[plan_->device](*plan_, workspace.by_device[to_text(plan_->device)]);
}

SmallVector<Tensor, 4> Runner::run(std::span<const Tensor> inputs) const {
  return run(inputs, ProfileLog::active());
}

SmallVector<Tensor, 4> Runner::run_relay(std::span<const Tensor> inputs, ProfileLog* log) const {
  std::vector<Tensor> arguments(inputs.begin(), inputs.end());
  if (prelude_) {
    const std::shared_ptr<const Prelude::Results> steady = prelude_->results();
    arguments.insert(arguments.end(), steady->tensors.begin(), steady->tensors.end());
  }
  for (const auto& [draw, device] : draws_) arguments.push_back(draw.next(device));
  return relay_->run(arguments, log);
}

SmallVector<Tensor, 4> Runner::run(std::span<const Tensor> inputs, ProfileLog* log) const {
  if (relay_) return run_relay(inputs, log);
  const auto start = log != nullptr ? ProfileLog::Clock::now() : ProfileLog::Clock::time_point();
  BoundCall call(*this, inputs);
  launch(call, log, start);
  return std::move(call.outputs);
}

Runner::BoundCall::BoundCall(const Runner& runner, std::span<const Tensor> inputs) {
  const Device device = runner.plan_->device;
  const auto bind_new = [&](SmallVector<Tensor, 4>& owner, Tensor tensor) {
    bound.push_back(&data_of(tensor));
    owner.push_back(std::move(tensor));
  };

  for (const Tensor& input : inputs) {
    const TensorData& data = concrete_data(input, "a compiled function");
    if (data.layout.is_dense()) {
      bound.push_back(&data);
    } else {
      bind_new(made, dense_copy(data));
    }
  }
  if (runner.prelude_) {
    std::shared_ptr<const Prelude::Results> results = runner.prelude_->results();
    for (const Tensor& tensor : results->tensors) bound.push_back(&data_of(tensor));
    steady = std::move(results);
  }
  for (const auto& [draw, its_device] : runner.draws_) bind_new(made, draw.next(its_device));
  const bool is_observed = context.observer != nullptr;
  for (const auto& [state, is_written] : runner.variables_) {
    if (is_observed) StateObserver::notify(&StateObserver::on_use, variable_of(*state));
    if (is_observed && is_written)
      StateObserver::notify(&StateObserver::before_assignment, variable_of(*state));
    if (is_written) state->prepare_to_write();
    bound.push_back(state->value().get());
  }
  for (const Tensor& constant : runner.constants_) bound.push_back(&data_of(constant));
  for (const TensorType& type : runner.outputs_) bind_new(outputs, allocate_tensor(type, device));
}

void Runner::launch(const BoundCall& call, ProfileLog* log,
                    ProfileLog::Clock::time_point start) const {
  if (log != nullptr) {
    log->add(plan_, executable_->arena_bytes(), start, executable_->run_timed(call.bound));
  } else {
    executable_->run(call.bound);
  }
}

}  // namespace reel::internal
