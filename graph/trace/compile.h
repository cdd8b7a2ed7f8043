#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "reel/autograd/callable.h"
#include "reel/core/base/error.h"
#include "reel/core/base/handle.h"
#include "reel/graph/graph.h"

namespace reel {

// When a compiled function is traced again, to check that nothing that it captures has changed.
enum class Audit : std::uint8_t {
  kNever,
  kEarlyCalls,  // The 2nd, 4th, 8th and 16th call of each plan.
  kPeriodic,    // Those, and from then on as often as about 1% of the run's time allows.
  kEveryCall,
};

// For `compile`.
struct CompileOptions {
  Audit audit = Audit::kPeriodic;
  // How many plans to keep. The one that was used least recently makes room for a new one.
  int max_plans = 16;
};

namespace internal {

// The part of Compiled that does not depend on its signature.
class CompiledFunction {
 public:
  CompiledFunction(FlatFunction body, const CompileOptions& options);

  Leaves call(const Leaves& arguments) const;
  void prepare(const Leaves& arguments) const;
  void audit() const;
  void refresh() const;
  Graph graph() const;
  std::int64_t misses() const;
  std::string last_miss() const;

 private:
  class Cache;
  Handle<Cache> cache_;
};

// A tensor of rank 0, with the dtype and device of the first floating-point one of `others`. If
// there is none it is f32.
Tensor number_beside(double number, const Leaves& others);

template <typename Given, typename Parameter>
concept NumberForTensor =
    std::floating_point<Given> && std::same_as<std::decay_t<Parameter>, Tensor>;

}  // namespace internal

template <typename Signature>
class Compiled;

// A function that runs as one fused plan. Its body is traced, not run, and that may happen any
// number of times. Variables stay live, and everything else that it captures is frozen. Copies
// share their plans.
template <typename Result, typename... Args>
class Compiled<Result(Args...)> {
 public:
  // What `compile(f, options)` gives.
  explicit Compiled(std::function<Result(Args...)> f, const CompileOptions& options = {})
      : function_(internal::flatten_function(std::move(f)), options) {}

  // One to assign to later.
  Compiled()
      : Compiled([](const std::decay_t<Args>&...) -> Result {
          throw Error(ErrorKind::kInvalidArgument, "the compiled function was never assigned");
        }) {}

  // Arguments by value and by const reference make the same function.
  template <typename... Others>
    requires(std::same_as<std::decay_t<Others>, std::decay_t<Args>> && ...)
  Compiled(const Compiled<Result(Others...)>& other) : function_(other.function_) {}

  // Runs the plan for arguments like these, which it first makes if there is none.
  Result operator()(const std::decay_t<Args>&... arguments) const {
    const internal::Leaves results = function_.call(flatten(arguments...));
    return internal::assemble<Result>(results);
  }

  // A real number may be given for a tensor. It takes the dtype and the device of the call's first
  // floating-point tensor, or else is f32, and one trace serves all its values.
  template <typename... Given>
    requires(sizeof...(Given) == sizeof...(Args) && (internal::NumberForTensor<Given, Args> || ...))
  Result operator()(const Given&... given) const {
    internal::Leaves others;
    (internal::take_apart<
         std::conditional_t<internal::NumberForTensor<Given, Args>, Given, std::decay_t<Args>>>(
         given, others),
     ...);
    return (*this)(as_argument<Args>(given, others)...);
  }

  // A function of one vector of tensors, such as a compiled Graph, also takes them one by one.
  Result operator()(const std::convertible_to<Tensor> auto&... tensors) const
    requires std::same_as<void(std::decay_t<Args>...), void(std::vector<Tensor>)>
  {
    return (*this)(std::vector<Tensor>{tensors...});
  }

  // Makes the plan for arguments like these, without running it.
  void prepare(const std::decay_t<Args>&... arguments) const {
    function_.prepare(flatten(arguments...));
  }

  // Audits at once every plan that has run since its last audit, and that suits this thread's
  // modes. Throws kTrace if something that the function captures has changed.
  void audit() const { function_.audit(); }

  // Says that what the function captures may have been changed on purpose. Each plan is traced
  // again at its next call, and replaced if it differs.
  void refresh() const { function_.refresh(); }

  // The graph of the latest call, before optimisation.
  Graph graph() const { return function_.graph(); }

  // How many calls found no plan and had to make one, and why the last of them did.
  std::int64_t misses() const { return function_.misses(); }
  std::string last_miss() const { return function_.last_miss(); }

 private:
  template <typename Signature>
  friend class Compiled;

  template <typename Parameter, typename Given>
  static std::decay_t<Parameter> as_argument(const Given& given, const internal::Leaves& others) {
    if constexpr (internal::NumberForTensor<Given, Parameter>) {
      return internal::number_beside(given, others);
    } else {
      return given;
    }
  }

  static internal::Leaves flatten(const std::decay_t<Args>&... arguments) {
    internal::Leaves leaves;
    (internal::take_apart(arguments, leaves), ...);
    return leaves;
  }

  internal::CompiledFunction function_;
};

namespace internal {

template <typename Result, typename... Args>
Compiled<Result(std::decay_t<Args>...)> compiled_type(const std::function<Result(Args...)>&);

}  // namespace internal

// `f` takes and returns Tensors, Variables and Gradients, and tuples, vectors, maps, optionals and
// plain structs of them, and may return void. Bools, integers, enums and strings get a plan for
// each value. For a new value of a `float` or a `double` the body is traced again, and the plan is
// kept if only its numbers change.
template <typename Function = internal::UnaryFunction>
  requires(!std::same_as<Function, Graph>)
auto compile(Function f, const CompileOptions& options = {}) {
  auto typed = internal::with_signature(std::move(f));
  return decltype(internal::compiled_type(typed))(std::move(typed), options);
}

// A function from the graph's inputs to its outputs, which updates the graph's Variables. A graph
// captures nothing that can change, so it is never audited.
Compiled<std::vector<Tensor>(std::vector<Tensor>)> compile(const Graph& graph,
                                                           const CompileOptions& options = {});

}  // namespace reel
