#pragma once

#include <span>
#include <string_view>

#include "reel/core/ir/op.h"
#include "reel/core/tensor/flag.h"
#include "reel/core/tensor/generator.h"
#include "reel/core/tensor/variable.h"

namespace reel::internal {

// Watches all that one thread does to tensors and to state, in order to make a graph of it.
class Recorder {
 public:
  virtual ~Recorder() = default;

  // While tracing, ops only infer types, and state is left untouched. Otherwise everything also
  // happens as it would without a recorder.
  virtual bool is_tracing() const = 0;

  virtual void record(const Op& op, const Attributes& attributes, std::span<const Tensor> inputs,
                      std::span<const Tensor> results, bool passes_gradient) = 0;

  virtual Tensor read(const Variable& variable) = 0;
  virtual void assign(const Variable& variable, const Tensor& value) = 0;

  virtual bool read(const Flag& flag) = 0;
  virtual void assign(const Flag& flag, bool value) = 0;

  // The position for one draw from `generator`, or from the thread's own where that is null.
  virtual Tensor draw(const Generator* generator, Device device) = 0;

  // The ways in which a tensor's values go somewhere without an op: into the program, through
  // `reader`, and into a new Variable. Only a Tape needs to know, since a traced tensor has no
  // values.
  virtual void note_read(const Tensor& /*tensor*/, std::string_view /*reader*/) {}
  virtual void note_new_variable(const Tensor& /*value*/) {}
};

// Throws kTrace for a traced tensor that `user` met outside its trace.
[[noreturn]] void fail_escaped(std::string_view user);

}  // namespace reel::internal
