#include "reel/graph/compile.h"

#include <algorithm>
#include <bit>
#include <mutex>

#include "reel/core/column.h"
#include "reel/core/history.h"
#include "reel/core/no_grad.h"
#include "reel/core/threads.h"
#include "reel/graph/compare.h"
#include "reel/graph/runner.h"
#include "reel/graph/tracer.h"

namespace reel {
namespace internal {
namespace {

constexpr std::int64_t kLastEarlyAudit = 16;

bool passes_gradient(const Tensor& argument) {
  return has_history(argument) && GradMode::enabled();
}

bool same_structure(const Leaves& a, const Leaves& b) {
  return a.numbers == b.numbers && std::ranges::equal(a.variables, b.variables, &Variable::aliases);
}

// One trace and its plan, with all that must match for a call to use them.
class Specialization {
 public:
  Specialization(const FlatFunction& body, const Leaves& arguments)
      : types_(column(arguments.tensors,
                      [](const Tensor& t) {
                        return ArgumentType{type_of(t), t.device(), passes_gradient(t)};
                      })),
        structure_{{}, arguments.numbers, arguments.variables},
        trace_(trace_function(body, structure_, types_)),
        runner_(trace_.graph) {}

  const GraphData& graph() const { return trace_.graph; }

  // If it does not suit the call, and `reason` is given, that says why.
  bool suits(const Leaves& arguments, std::string* reason = nullptr) const {
    const auto differs = [&](const auto&... parts) {
      if (reason != nullptr) *reason = to_text(parts...);
      return false;
    };
    if (!same_structure(arguments, structure_)) {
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

  // Counts a call. One that fails its audit does not count, so the next is audited too.
  void admit_call(const FlatFunction& body, Audit audit) {
    const std::int64_t call = calls_ + 1;
    const bool early = call <= kLastEarlyAudit && std::has_single_bit(static_cast<unsigned>(call));
    if (call > 1 && (audit == Audit::kEveryCall || (audit == Audit::kEarlyCalls && early))) {
      const Trace again = trace_function(body, structure_, types_);
      std::optional<std::string> difference = find_difference(trace_.graph, again.graph);
      if (!same_structure(trace_.results, again.results)) difference = "it returns other values";
      if (difference) {
        fail(ErrorKind::kTrace, "compile: something that the function captures has changed since ",
             "it was traced: ", *difference, "; make that a Variable or an argument");
      }
    }
    calls_ = call;
  }

  Leaves run(const Leaves& arguments) const {
    Leaves results{runner_.run(arguments.tensors), trace_.results.numbers,
                   trace_.results.variables};
    for (std::size_t i = 0; i < results.tensors.size(); ++i) {
      TensorAccess::set_origin(results.tensors[i], TensorAccess::origin(trace_.results.tensors[i]));
    }
    for (const auto& [flag, value] : trace_.flags_set) flag.stored() = value;
    return results;
  }

 private:
  std::vector<ArgumentType> types_;
  Leaves structure_;
  int threads_ = num_threads();
  Trace trace_;
  Runner runner_;
  std::int64_t calls_ = 0;
};

}  // namespace

class CompiledFunction::Cache {
 public:
  Cache(FlatFunction function, const CompileOptions& settings)
      : body(std::move(function)), options(settings) {}

  // Moves the specialization for these arguments to the front, making it if need be.
  const std::shared_ptr<Specialization>& select(const Leaves& arguments) {
    const auto found =
        std::ranges::find_if(plans, [&](const auto& plan) { return plan->suits(arguments); });
    if (found != plans.end()) {
      std::rotate(plans.begin(), found, found + 1);
      return plans.front();
    }
    std::string reason = "it was the first call";
    if (!plans.empty()) plans.front()->suits(arguments, &reason);
    plans.insert(plans.begin(), std::make_shared<Specialization>(body, arguments));
    if (std::ssize(plans) > options.max_plans) plans.pop_back();
    last_miss = std::move(reason);
    ++misses;
    return plans.front();
  }

  const FlatFunction body;
  const CompileOptions options;

  std::mutex mutex;  // Guards what follows. A plan runs without it.
  std::vector<std::shared_ptr<Specialization>> plans;
  std::int64_t misses = 0;
  std::string last_miss;
};

CompiledFunction::CompiledFunction(FlatFunction body, const CompileOptions& options)
    : cache_(std::make_shared<Cache>(std::move(body), options)) {
  if (options.max_plans < 1) {
    fail(ErrorKind::kInvalidArgument, "compile: max_plans is ", options.max_plans,
         ", expected 1 or more");
  }
}

Leaves CompiledFunction::call(const Leaves& arguments) const {
  // An outer trace, Tape or transform has to see the ops.
  if (active_recorder() != nullptr || TransformScope::active()) return cache_->body(arguments);
  std::shared_ptr<Specialization> plan;
  {
    const std::scoped_lock lock(cache_->mutex);
    plan = cache_->select(arguments);
    plan->admit_call(cache_->body, cache_->options.audit);
  }
  return plan->run(arguments);
}

void CompiledFunction::prepare(const Leaves& arguments) const {
  forbid_while_tracing("prepare a compiled function");
  const RecorderScope unrecorded(nullptr);
  const std::scoped_lock lock(cache_->mutex);
  cache_->select(arguments);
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

Compiled<std::vector<Tensor>(std::vector<Tensor>)> compile(const Graph& graph) {
  // A graph captures nothing that can change.
  return compile([graph](const std::vector<Tensor>& inputs) { return graph(inputs); },
                 {.audit = Audit::kNever});
}

}  // namespace reel
