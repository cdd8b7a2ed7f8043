#include "reel/core/tensor/random.h"

#include <unistd.h>

#include "reel/core/base/platform/per_thread.h"
#include "reel/core/dispatch/apply.h"
#include "reel/core/dispatch/batching.h"
#include "reel/core/dispatch/usage.h"
#include "reel/core/ir/primitives.h"
#include "reel/core/ir/recorder.h"
#include "reel/core/ops.h"

namespace reel {
namespace internal {
namespace {

Types infer_draw(const Call& call) {
  if (call.type(0) != TensorType{DType::kU32, {4}}) {
    call.fail(ErrorKind::kInvalidArgument, "the position is ", call.type(0), ", expected u32[4]");
  }
  const DType dtype = call.attributes.dtype(1);
  if (!is_floating(dtype) || is_half(dtype)) {
    call.fail(ErrorKind::kDTypeMismatch, "draws floating-point numbers, not ", dtype);
  }
  return {{dtype, call.attributes.integers(0)}};
}

OpSpec distribution(std::string_view name) {
  return {.name = name,
          .attributes = {{"shape", AttributeSpec::kIntegers}, {"dtype", AttributeSpec::kDType}},
          .infer = infer_draw,
          .batch =
              [](const BatchCall& call) {
                if (call.varies(0)) fail(ErrorKind::kTrace, "vmap: a draw has one position");
                return apply_all(call.op, call.examples,
                                 {call.batched(call.results[0].shape), call.attributes[1]});
              },
          .draws = true};
}

Tensor draw(const Op& op, const Shape& shape, const Generator* generator, DType dtype,
            Device device) {
  Tensor values = apply(op, {next_draw(generator, device)}, {shape, wide_dtype(dtype)});
  if (is_half(dtype) && &op == &kUniform) {
    // Rounding to nearest could give 1, so the digits that a half lacks are dropped.
    const int steps = dtype == DType::kF16 ? 1 << 11 : 1 << 8;
    values = floor(values * steps) / steps;
  }
  return cast(values, dtype);
}

// Other threads count up from a seed that nobody is likely to choose.
std::uint64_t first_seed_of_thread() {
  static constinit std::atomic<std::uint64_t> next = 0x5EED'0000'0000'0000;
  return gettid() == getpid() ? 0 : next++;
}

}  // namespace

REEL_EARLY const Op kUniform(distribution("rand"));
REEL_EARLY const Op kNormal(distribution("randn"));

Tensor next_draw(const Generator* generator, Device device) {
  if (generator != nullptr) Usage::note(*generator);
  if (Recorder* recorder = active_recorder()) return recorder->draw(generator, device);
  const Generator& source = generator != nullptr ? *generator : default_generator();
  const std::uint64_t seed = source.seed();
  const std::uint64_t position = source.state_->position++;
  const auto low = [](std::uint64_t word) { return static_cast<std::uint32_t>(word); };
  return tensor({low(seed), low(seed >> 32), low(position), low(position >> 32)}, {4}, device);
}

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

Tensor rand(const Shape& shape, DType dtype, Device device) {
  return internal::draw(internal::kUniform, shape, nullptr, dtype, device);
}

Tensor rand(const Shape& shape, const Generator& generator, DType dtype, Device device) {
  return internal::draw(internal::kUniform, shape, &generator, dtype, device);
}

Tensor randn(const Shape& shape, DType dtype, Device device) {
  return internal::draw(internal::kNormal, shape, nullptr, dtype, device);
}

Tensor randn(const Shape& shape, const Generator& generator, DType dtype, Device device) {
  return internal::draw(internal::kNormal, shape, &generator, dtype, device);
}

}  // namespace reel
