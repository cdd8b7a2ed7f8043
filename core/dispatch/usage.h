#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "reel/core/tensor/random.h"
#include "reel/core/tensor/variable.h"

namespace reel::internal {

// The Variables and Generators that some code has used, each in the order of its first use. C++
// hides what a function captures, so watching it run is the only way to find its state.
class Usage {
 public:
  // While one of these lives, what its thread uses is added to `usage`, eagerly or traced.
  class Scope {
   public:
    explicit Scope(Usage& usage);
    ~Scope();
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    friend class Usage;

    Usage& usage_;
    const Scope* outer_;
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

  static bool is_active();

  // For the code that reads, assigns or makes a Variable, or draws from a Generator.
  static void note(const Variable& variable);
  static void note_with_history(const Variable& variable);
  static void note_new(const Variable& variable);
  static void note(const Generator& generator);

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
