// The members of Generator, which consult the thread's Context.

#include "reel/core/base/platform/per_thread.h"
#include "reel/core/base/platform/threads.h"
#include "reel/core/dispatch/batching.h"
#include "reel/core/dispatch/context.h"
#include "reel/core/tensor/generator.h"

namespace reel {
namespace internal {
namespace {

// Other threads count up from a seed that nobody is likely to choose.
std::uint64_t first_seed_of_thread() {
  static constinit std::atomic<std::uint64_t> next = 0x5EED'0000'0000'0000;
  return is_first_thread() ? 0 : next++;
}

// `x` as an example of `level` and of the vmaps around it.
Tensor for_each_example(const BatchLevel* level, const Tensor& x) {
  if (level == nullptr) return x;
  return as_example(*level, as_batch(*level, for_each_example(level->outer, x)));
}

}  // namespace

Tensor take_position(const Generator* generator, Device device) {
  const Generator& source = generator != nullptr ? *generator : default_generator();
  const std::uint64_t seed = source.seed();
  const std::uint64_t position = source.state_->position++;
  const auto low = [](std::uint64_t word) { return static_cast<std::uint32_t>(word); };
  return tensor({low(seed), low(seed >> 32), low(position), low(position >> 32)}, {4}, device);
}

Tensor next_draw(const Generator* generator, Device device) {
  if (generator != nullptr) StateObserver::notify(&StateObserver::before_draw, *generator);
  return for_each_example(context.level, context.recorder != nullptr
                                             ? context.recorder->draw(generator, device)
                                             : take_position(generator, device));
}

bool is_last_handle(const Generator& generator) { return generator.state_->is_unshared(); }

}  // namespace internal

Generator::Generator(std::uint64_t seed, std::uint64_t position)
    : state_(internal::make_ref<State>(seed, position)) {
  internal::forbid_while_tracing("make a Generator");
}

void Generator::reset(std::uint64_t seed, std::uint64_t position) const {
  internal::forbid_while_tracing("seed a Generator");
  state_->seed = seed;
  state_->position = position;
}

const Generator& default_generator() {
  struct Own {
    Generator generator = [] {
      const internal::RecorderScope unrecorded(nullptr);
      return Generator(internal::first_seed_of_thread());
    }();
  };
  return internal::per_thread<Own>().generator;
}

void manual_seed(std::uint64_t seed) { default_generator().reset(seed); }

}  // namespace reel
