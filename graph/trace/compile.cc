#include "reel/graph/trace/compile.h"

#include <algorithm>
#include <memory>
#include <mutex>

#include "reel/core/base/map_each.h"
#include "reel/core/base/platform/after_fork.h"
#include "reel/core/base/platform/threads.h"
#include "reel/core/dispatch/assignment_log.h"
#include "reel/core/dispatch/context.h"
#include "reel/core/dispatch/history.h"
#include "reel/core/dispatch/no_grad.h"
#include "reel/core/ops/creation.h"
#include "reel/graph/compare.h"
#include "reel/graph/plan/runner.h"
#include "reel/graph/trace/audit_schedule.h"
#include "reel/graph/trace/free_numbers.h"
#include "reel/graph/trace/tracer.h"

namespace reel {
namespace internal {
namespace {

bool passes_gradient(const Tensor& argument) {
  return has_history(argument) && context.keeps_history;
}

Leaves without_values(Leaves leaves) {
  std::ranges::fill(leaves.tensors, Tensor());
  return leaves;
}

// A compiled call under a NanCheck. Like a plan, it changes no Variable if it throws.
Leaves call_watched(const FlatFunction& body, const Leaves& arguments) {
  AssignmentLog undoes_on_error;
  Leaves results = body(arguments);
  for (std::size_t i = 0; i < results.tensors.size(); ++i)
    watch_escape(results.tensors[i], "tensor ", i, " of a compiled function's results");
  return results;
}

// One trace and its plan, with all that must match for a call to use them.
class Specialization {
 public:
  Specialization(const FlatFunction& body, const Leaves& arguments)
      : types_(map_each(arguments.tensors,
                        [](const Tensor& t) {
                          return ArgumentType{type_of(t), t.device(), passes_gradient(t)};
                        })),
        structure_(without_values(arguments)),
        trace_(trace_function(body, structure_, types_)),
        free_(numbers_equal_to(trace_.graph, arguments.reals)) {}

  const Function& graph() const { return trace_.graph; }

  // Takes over the plan of `earlier`, if the graphs differ only in numbers that it takes as inputs.
  // Where other numbers differ too, the plan that is to be made will take those as well. Returns
  // whether this can stand in for `earlier`.
  bool inherit_from(const Specialization& earlier) {
    const std::optional<FreeNumbers> differing = differing_numbers(earlier.graph(), graph());
    if (!differing) return false;
    free_ = earlier.free_;
    free_.insert(differing->begin(), differing->end());
    if (free_ == earlier.free_) runner_ = earlier.runner_;
    return true;
  }

  // Readies it to run. Returns whether that took a new plan.
  bool complete(Workspace& workspace) {
    numbers_ = values_of_numbers(graph(), free_);
    if (runner_) return false;
    runner_ = std::make_shared<Runner>(with_numbers_as_inputs(graph(), free_), workspace);
    return true;
  }

  // If it does not suit the call, and `reason` is given, that says why.
  bool suits(const Leaves& arguments, std::string* reason = nullptr) const {
    if (!suits_but_for_reals(arguments, reason)) return false;
    if (arguments.has_reals_of(structure_)) return true;
    if (reason != nullptr) *reason = "a real argument changed what the function computes";
    return false;
  }

  bool suits_but_for_reals(const Leaves& arguments, std::string* reason = nullptr) const {
    const auto differs = [&](const auto&... parts) {
      if (reason != nullptr) *reason = to_text(parts...);
      return false;
    };
    if (!arguments.has_arrangement_of(structure_)) {
      return differs(
          "a bool, integer, enum or Variable argument, or the length of a list, changed");
    }
    for (std::size_t i = 0; i < types_.size(); ++i) {
      const TensorData& given = data_of(arguments.tensors[i]);
      const TensorType& type = given.layout;
      if (type != types_[i].type || given.device != types_[i].device) {
        return differs("tensor ", i, " changed from ", types_[i].type, " on ", types_[i].device,
                       " to ", type, " on ", given.device);
      }
      if (passes_gradient(arguments.tensors[i]) != types_[i].has_history) {
        return differs("tensor ", i, types_[i].has_history ? " lost its" : " gained", " history");
      }
    }
    if (num_threads() != threads_) return differs("the number of threads changed");
    return trace_.guards.hold(reason);
  }

  // Traces `body` again, and says how it now differs, if it does.
  std::optional<std::string> find_change(const FlatFunction& body) const {
    const Trace again = trace_function(body, structure_, types_);
    if (!again.results.has_arrangement_of(trace_.results) ||
        !again.results.has_reals_of(trace_.results))
      return "it returns other values";
    return find_difference(trace_.graph, again.graph);
  }

  // An audit that fails stays due, so every later call fails too.
  void audit(const FlatFunction& body) {
    const AuditSchedule::Clock::time_point start = AuditSchedule::Clock::now();
    if (const std::optional<std::string> change = find_change(body)) {
      fail(ErrorKind::kTrace, "compile: something that the function captures has changed since ",
           "it was traced: ", *change, "; ",
           first_unaudited_ ? to_text("results since call ", *first_unaudited_, " may be stale")
                            : "no result so far is stale",
           "; make that a Variable or an argument");
    }
    schedule_.note_audit(start);
    first_unaudited_.reset();
  }

  bool needs_audit() const { return first_unaudited_ && trace_.guards.hold(); }

  // Counts call number `call` of the function. With `is_traced`, it has just been traced for it.
  void admit(const FlatFunction& body, Audit when, std::int64_t call, bool is_traced) {
    if (is_traced) {
      first_unaudited_.reset();
    } else if (schedule_.is_due(when)) {
      audit(body);
    } else if (!first_unaudited_) {
      first_unaudited_ = call;
    }
    schedule_.note_call();
  }

  Leaves run(const Leaves& arguments) const {
    const Leaves& traced = trace_.results;
    Leaves results{run_plan(arguments.tensors), traced.numbers, traced.variables, traced.reals};
    for (std::size_t i = 0; i < results.tensors.size(); ++i) {
      if (has_history(traced.tensors[i]))
        cut_history(results.tensors, i, CompiledOrigin::Side::kResults);
    }
    for (const auto& [flag, value] : trace_.flags_set) flag.store(value);
    return results;
  }

  bool may_be_outdated = false;  // Set by `refresh`.

 private:
  SmallVector<Tensor, 4> run_plan(std::span<const Tensor> tensors) const {
    if (numbers_.empty()) return runner_->run(tensors);
    std::vector<Tensor> inputs(tensors.begin(), tensors.end());
    inputs.insert(inputs.end(), numbers_.begin(), numbers_.end());
    return runner_->run(inputs);
  }

  std::vector<ArgumentType> types_;
  Leaves structure_;
  int threads_ = num_threads();
  Trace trace_;
  FreeNumbers free_;
  std::vector<Tensor> numbers_;
  std::shared_ptr<const Runner> runner_;
  AuditSchedule schedule_;
  std::optional<std::int64_t> first_unaudited_;  // The first call that no audit has vouched for.
};

}  // namespace

class CompiledFunction::Cache final : public HandleState {
 public:
  Cache(FlatFunction function, const CompileOptions& settings)
      : body(std::move(function)), options(settings) {}

  // The copy of the body has copies of the modules that it holds, and so needs plans of its own.
  Ref<HandleState> duplicate() override { return make_ref<Cache>(body, options); }

  // Moves the specialization for these arguments to the front, making it if need be. Returns
  // whether that took a trace.
  bool select(const Leaves& arguments) {
    const auto found =
        std::ranges::find_if(plans, [&](const auto& plan) { return plan->suits(arguments); });
    std::string reason;
    if (found == plans.end()) {
      reason = "it was the first call";
      if (!plans.empty()) plans.front()->suits(arguments, &reason);
    } else {
      std::rotate(plans.begin(), found, found + 1);
      Specialization& plan = *plans.front();
      if (!plan.may_be_outdated) return false;
      const std::optional<std::string> change = plan.find_change(body);
      plan.may_be_outdated = false;
      if (!change) return true;
      reason = "something that it captures changed: " + *change;
      plans.erase(plans.begin());
    }
    auto made = std::make_shared<Specialization>(body, arguments);
    const auto replaced = std::ranges::find_if(plans, [&](const auto& plan) {
      return plan->suits_but_for_reals(arguments) && made->inherit_from(*plan);
    });
    if (made->complete(workspace)) {
      last_miss = std::move(reason);
      ++misses;
    }
    if (replaced != plans.end()) plans.erase(replaced);
    plans.insert(plans.begin(), std::move(made));
    if (std::ssize(plans) > options.max_plans) plans.pop_back();
    return true;
  }

  const FlatFunction body;
  const CompileOptions options;

  std::mutex mutex;  // Guards what follows. A plan runs without it.
  std::vector<std::shared_ptr<Specialization>> plans;
  Workspace workspace;
  std::int64_t calls = 0;
  std::int64_t misses = 0;
  std::string last_miss;

 private:
  // A thread that held the lock may have left the rest half changed, so it is abandoned unfreed.
  AfterFork after_fork_{[this] {
    if (mutex.try_lock()) return mutex.unlock();
    std::construct_at(&mutex);
    std::construct_at(&plans);
    std::construct_at(&workspace);
    std::construct_at(&last_miss);
  }};
};

Tensor number_beside(double number, const Leaves& others) {
  const auto& tensors = others.tensors;
  const auto like = std::ranges::find_if(tensors, is_floating, &Tensor::dtype);
  if (like != tensors.end()) return full({}, number, like->dtype(), like->device());
  return full({}, number, DType::kF32, tensors.empty() ? default_device() : tensors[0].device());
}

CompiledFunction::CompiledFunction(FlatFunction body, const CompileOptions& options)
    : cache_(make_ref<Cache>(std::move(body), options)) {
  if (options.max_plans < 1) {
    fail(ErrorKind::kInvalidArgument, "compile: max_plans is ", options.max_plans,
         ", expected 1 or more");
  }
}

Leaves CompiledFunction::call(const Leaves& arguments) const {
  // Its plans serve every caller, so they do not follow the mixed precision of one.
  const PrecisionScope plain(DType::kF32);
  // An outer trace, Tape or transform has to see the ops.
  if (context.recorder != nullptr || context.in_transform) return cache_->body(arguments);
  if (context.watcher != nullptr) return call_watched(cache_->body, arguments);
  std::shared_ptr<Specialization> plan;
  {
    const std::scoped_lock lock(cache_->mutex);
    const bool is_traced = cache_->select(arguments);
    plan = cache_->plans.front();
    plan->admit(cache_->body, cache_->options.audit, cache_->calls + 1, is_traced);
    ++cache_->calls;
  }
  return plan->run(arguments);
}

void CompiledFunction::prepare(const Leaves& arguments) const {
  forbid_while_tracing("prepare a compiled function");
  const RecorderScope unrecorded(nullptr);
  const std::scoped_lock lock(cache_->mutex);
  cache_->select(arguments);
}

void CompiledFunction::audit() const {
  const RecorderScope unrecorded(nullptr);
  const std::scoped_lock lock(cache_->mutex);
  for (const std::shared_ptr<Specialization>& plan : cache_->plans) {
    if (!plan->may_be_outdated && plan->needs_audit()) plan->audit(cache_->body);
  }
}

void CompiledFunction::refresh() const {
  const std::scoped_lock lock(cache_->mutex);
  for (const std::shared_ptr<Specialization>& plan : cache_->plans) plan->may_be_outdated = true;
}

Graph CompiledFunction::graph() const {
  const std::scoped_lock lock(cache_->mutex);
  if (cache_->plans.empty()) {
    fail(ErrorKind::kTrace,
         "graph: the function has no graph yet; call it, or prepare() it, first");
  }
  return make_graph(cache_->plans.front()->graph());
}

std::int64_t CompiledFunction::misses() const {
  const std::scoped_lock lock(cache_->mutex);
  return cache_->misses;
}

std::string CompiledFunction::last_miss() const {
  const std::scoped_lock lock(cache_->mutex);
  return cache_->last_miss;
}

}  // namespace internal

Compiled<std::vector<Tensor>(std::vector<Tensor>)> compile(const Graph& graph,
                                                           const CompileOptions& options) {
  return compile([graph](const std::vector<Tensor>& inputs) { return graph(inputs); },
                 {.audit = Audit::kNever, .max_plans = options.max_plans});
}

}  // namespace reel
