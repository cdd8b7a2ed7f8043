#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "reel/core/dispatch/context.h"
#include "reel/core/tensor/generator.h"
#include "reel/core/tensor/variable.h"

namespace reel::internal {

// The Variables and Generators that some code has used, each in the order of its first use. C++
// hides what a function captures, so watching it run is the only way to find its state.
class Usage {
 public:
  // While one of these lives, what its thread uses is added to `usage`, eagerly or traced.
  class Scope final : StateObserver {
   public:
    explicit Scope(Usage& usage) : usage_(usage) {}

   private:
    void on_new(const Variable& variable) override { usage_.add(variable) = true; }
    void on_use(const Variable& variable) override { usage_.add(variable); }
    void on_use_with_history(const Variable& variable) override;
    void before_draw(const Generator& generator) override;

    Usage& usage_;
  };

  // Marks code whose trainable Variables ought to be among the parameters of a model.
  class InModel {
   public:
    InModel();
    ~InModel();
    InModel(const InModel&) = delete;
    InModel& operator=(const InModel&) = delete;
  };

  struct Source {
    Generator generator;
    std::uint64_t first_position;  // Where it stood when it was first used.
  };

  // Drops those that nothing else refers to, such as a Variable that lived for one call.
  void forget_temporaries();

  const std::vector<Variable>& variables() const { return variables_; }
  // The thread's default Generator is never among them.
  const std::vector<Source>& generators() const { return generators_; }

  // The trainable Variables that code under InModel has computed with. Each is put here once,
  // and the owner removes those that it has seen.
  std::vector<Variable> model_weights;

 private:
  // Adds it if it is new. Returns whether it has been considered for `model_weights`.
  bool& add(const Variable& variable);

  std::vector<Variable> variables_;
  std::vector<Source> generators_;
  std::unordered_map<const VariableState*, bool> is_considered_;
};

}  // namespace reel::internal
