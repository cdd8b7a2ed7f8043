#pragma once

#include <atomic>
#include <cstdint>

#include "reel/core/base/handle.h"
#include "reel/core/tensor/tensor.h"

namespace reel {

class Generator;

namespace internal {

// Whether no other copy of the Generator exists.
bool is_last_handle(const Generator& generator);

// The seed and the position of one draw as u32[4], low words first. It advances the Generator, for
// which null stands for the thread's own.
Tensor take_position(const Generator* generator, Device device);

// The input of a random op: such a position, or what the thread's recorder gives in its place. In
// a vmap it varies over the examples, so that each gets numbers of its own.
Tensor next_draw(const Generator* generator, Device device);

}  // namespace internal

// A stream of random draws. What a draw holds depends only on the seed and on how many draws came
// before it, so it is the same eagerly and compiled, and at any thread count. Copies share the
// stream, and threads that draw from it at once get different draws.
class Generator {
 public:
  explicit Generator(std::uint64_t seed = 0, std::uint64_t position = 0);

  // The seed, how many draws have been made, and the way to set both.
  std::uint64_t seed() const { return state_->seed; }
  std::uint64_t position() const { return state_->position; }
  void reset(std::uint64_t seed, std::uint64_t position = 0) const;

  // Whether the two are copies of one Generator.
  bool aliases(const Generator& other) const { return state_ == other.state_; }

 private:
  friend bool internal::is_last_handle(const Generator& generator);
  friend Tensor internal::take_position(const Generator* generator, Device device);

  struct State final : internal::HandleState {
    State(std::uint64_t key, std::uint64_t start) : seed(key), position(start) {}
    internal::Ref<HandleState> duplicate() override {
      return internal::make_ref<State>(seed, position);
    }

    std::uint64_t seed;
    std::atomic<std::uint64_t> position;
  };

  internal::Handle<State> state_;
};

// The calling thread's own Generator. That of the program's first thread starts with seed 0, and
// that of every other thread with a seed that no other has.
const Generator& default_generator();

// Restarts the calling thread's Generator.
void manual_seed(std::uint64_t seed);

}  // namespace reel
