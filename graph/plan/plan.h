#pragma once

#include <any>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "reel/core/ir/function.h"
#include "reel/core/ir/op.h"

namespace reel::internal {

// Elements of one of a plan's buffers. Views are nothing more than this.
struct Operand {
  int buffer;
  Layout layout;

  Operand broadcast(const Shape& shape) const { return {buffer, layout.broadcast(shape)}; }
  // With its last two axes swapped.
  Operand transposed() const;
};

// One op of a fused elementwise program. Arguments count the step's inputs first, and then the
// results of earlier instructions.
struct Instruction {
  const Op* op;
  DType dtype;
  SmallVector<int, 3> arguments;

  bool operator==(const Instruction&) const = default;
};

struct Plan;

// One kernel. In a plan its results are dense, and each fills a buffer, which an elementwise step
// may also read.
struct Step {
  // Where this is elementwise or a reduction, the step is a loop: every input has been broadcast to
  // one shape, over which `program` runs. Its `kept` values are then stored, or each reduced by
  // this op.
  const Op* op;
  Attributes attributes;
  std::vector<Instruction> program;
  std::vector<Operand> inputs;
  std::vector<Operand> results;
  // Of a loop, a branch or a recomputation: a plan for each body. The step's inputs are then dense.
  // Of kBands: the plan for one band.
  std::vector<Plan> bodies;
  // Of a loop with several results: the value for each, counted as an instruction's arguments are.
  // With one result it may be empty, for the last value.
  SmallVector<int, 2> kept;

  int kept_value(std::size_t result) const {
    return kept.empty() ? static_cast<int>(inputs.size() + program.size()) - 1 : kept[result];
  }

  // Whether it can throw for some values of its inputs.
  bool can_fail() const;
};

// One op as a step, whose buffers are its inputs and then its results.
Step step_of(const Op& op, const Attributes& attributes, std::span<const Layout* const> inputs,
             std::span<const Layout* const> results);

struct Buffer {
  enum class Kind : std::uint8_t { kInput, kVariable, kConstant, kOutput, kTemporary };

  Kind kind;
  std::int64_t bytes;
};

// A graph as a backend runs it. The steps are right in the order given. No step that can fail
// comes after one that writes a Variable.
struct Plan {
  Device device = Device::cpu();

  // The graph's inputs, draws, Variables, constants and outputs, in that order, which each call
  // binds. Then the temporaries, which the backend places.
  std::vector<Buffer> buffers;
  std::vector<Step> steps;

  // Of a loop's body: the carries whose new values it writes over their inputs, and not to outputs.
  std::vector<std::size_t> carries_in_place;
};

// Fuses and lowers an optimised graph.
Plan make_plan(const Function& graph);

// When a step, or one of its parts, ran: in seconds from the start of the first.
struct StepTime {
  int step;
  int lane;  // Those that overlap are in different lanes.
  double start;
  double end;
};

// A plan, ready to run. Many threads may run it at once.
class Executable {
 public:
  virtual ~Executable() = default;

  // Takes a dense tensor for each buffer that is not a temporary.
  virtual void run(std::span<const TensorData* const> bound) const = 0;

  // The same, but it waits for the end, and says how the time went.
  virtual std::vector<StepTime> run_timed(std::span<const TensorData* const> bound) const = 0;

  // The memory that holds the temporaries.
  virtual std::int64_t arena_bytes() const = 0;
};

// What a device does for compiled code. `shared` is the device's to fill, and is the same for all
// the plans of one function, so that they can take turns with one arena.
using Prepare = std::unique_ptr<Executable> (*)(const Plan& plan, std::any& shared);
void register_plans(std::string_view backend, const Prepare* prepare);

// Called as the program starts.
template <std::derived_from<Executable> Type>
void register_executable(std::string_view backend) {
  static constexpr Prepare kPrepare = [](const Plan& plan,
                                         std::any& shared) -> std::unique_ptr<Executable> {
    return std::make_unique<Type>(plan, shared);
  };
  register_plans(backend, &kPrepare);
}

}  // namespace reel::internal
