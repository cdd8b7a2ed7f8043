#include "reel/graph/trace/tracer.h"

#include "reel/core/dispatch/batching.h"
#include "reel/core/dispatch/context.h"
#include "reel/core/dispatch/no_grad.h"
#include "reel/core/tensor/variable_state.h"
#include "reel/graph/names.h"

namespace reel::internal {

Guards::Guards(const Builder& builder)
    : flags_(builder.flags_read()), grad_enabled_(context.keeps_history) {
  for (const VariableSlot& slot : builder.recorded().variables) {
    VariableState& state = state_of(slot.variable);
    variables_.push_back(
        {Ref(&state), state.value()->layout.dtype, state.value()->device, state.trainable});
  }
}

bool Guards::hold(std::string* reason) const {
  const auto broken = [&](const auto&... parts) {
    if (reason != nullptr) *reason = to_text(parts...);
    return false;
  };
  if (context.keeps_history != grad_enabled_) return broken("a NoGrad scope began or ended");
  for (const auto& [flag, value] : flags_) {
    if (flag.current() != value) return broken("a module changed between train() and eval()");
  }
  for (const auto& [state, dtype, device, trainable] : variables_) {
    if (state->trainable != trainable) {
      return broken("Variable \"", state->name,
                    trainable ? "\" was frozen" : "\" was made trainable");
    }
    if (state->value()->layout.dtype != dtype || state->value()->device != device) {
      return broken("Variable \"", state->name, "\" was converted from ", dtype, " on ", device);
    }
  }
  return true;
}

void cut_history(std::span<Tensor> tensors, std::size_t i, CompiledOrigin::Side side) {
  TensorAccess::set_origin(tensors[i], make_ref<CompiledOrigin>(side, i, type_of(tensors[i])));
}

Trace trace_function(const FlatFunction& f, Leaves arguments,
                     const std::vector<ArgumentType>& types) {
  Builder builder(Builder::Mode::kTracing);
  arguments.tensors.clear();
  for (const ArgumentType& argument : types) {
    arguments.tensors.push_back(builder.placeholder(argument.type, argument.device));
    if (argument.has_history)
      cut_history(arguments.tensors, arguments.tensors.size() - 1,
                  CompiledOrigin::Side::kArguments);
  }
  Leaves results;
  {
    const TraceScope scope(builder);
    results = f(arguments);
  }
  for (std::size_t i = 0; i < results.tensors.size(); ++i) {
    if (has_history(results.tensors[i]))
      cut_history(results.tensors, i, CompiledOrigin::Side::kResults);
  }
  Function graph = builder.finish(arguments.tensors, results.tensors);
  assign_names(graph, {}, {});
  return {std::move(graph), Guards(builder), builder.flags_set(), std::move(results)};
}

}  // namespace reel::internal
