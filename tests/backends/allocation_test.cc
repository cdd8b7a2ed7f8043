// Counts every allocation from the C library, on any thread.

#include <atomic>
#include <cstddef>

#include "tests/support.h"

namespace {

std::atomic<long> allocations = 0;

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
extern "C" {
#ifdef __SANITIZE_ADDRESS__
void __sanitizer_malloc_hook(const volatile void* /*block*/, std::size_t /*bytes*/) {
  ++allocations;
}
#else
void* __libc_malloc(std::size_t bytes);
void* __libc_calloc(std::size_t count, std::size_t bytes);
void* __libc_realloc(void* block, std::size_t bytes);
void* __libc_memalign(std::size_t alignment, std::size_t bytes);

void* malloc(std::size_t bytes) { return ++allocations, __libc_malloc(bytes); }
void* calloc(std::size_t count, std::size_t bytes) {
  return ++allocations, __libc_calloc(count, bytes);
}
void* realloc(void* block, std::size_t bytes) {
  return ++allocations, __libc_realloc(block, bytes);
}
void* aligned_alloc(std::size_t alignment, std::size_t bytes) {
  return ++allocations, __libc_memalign(alignment, bytes);
}
int posix_memalign(void** block, std::size_t alignment, std::size_t bytes) {
  *block = aligned_alloc(alignment, bytes);
  return *block != nullptr ? 0 : ENOMEM;
}
#endif
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

namespace reel {
namespace {

long allocations_during(const auto& action) {
  const long before = allocations;
  action();
  return allocations - before;
}

TEST(Allocation, APoolThatIsFullOfOtherSizesMakesRoom) {
  const auto mebibytes = [](std::int64_t count) { return contiguous(zeros({count << 18})); };
  for (std::vector<Tensor> held; held.size() < 16;) held.push_back(mebibytes(16));
  for (int i = 0; i < 40; ++i) mebibytes(10);
  EXPECT_EQ(allocations_during([&] { mebibytes(10); }), 0);
}

TEST(Allocation, ThePlansOfAFunctionShareOneArena) {
  const auto f = compile([](const Tensor& x) { return sum(cumsum(x + transpose(x), 0)); });
  const Tensor large = ones({2000, 1});
  const Tensor small = ones({1500, 1});
  f(large);
  f.prepare(small);
  EXPECT_EQ(allocations_during([&] { f(small); }), 0);
}

void expect_quiet_steps(const auto& model, int batch) {
  int traces = 0;
  const auto counted = [&](const Tensor& x) { return ++traces, data::scale_features(x); };
  const Trainer trainer(nn::Sequential{counted, model}, data::sample_loss,
                        optim::AdamW(model.parameters()));
  const std::vector<data::LocalSample> samples = data::synthetic_samples(batch);
  float loss = 0;
  const auto step = [&] { loss = trainer.train_step(samples).loss.template item<float>(); };
  EXPECT_GT(allocations_during(step), 0);
  for (int i = 1; i < 16; ++i) step();
  const float before = loss;
  for (int quiet = 0; quiet < 100;) {
    const int earlier = traces;
    const long made = allocations_during(step);
    if (traces > earlier) continue;
    EXPECT_EQ(made, 0) << "batch " << batch;
    ++quiet;
  }
  EXPECT_LT(loss, before);
}

TEST(Allocations, TheCounterSeesThoseOfTheMemoryPool) {
  EXPECT_GT(allocations_during([] { zeros({1 << 25}); }), 0);
}

TEST(Allocations, StepsBetweenAuditsMakeNone) {
  for (const int count : {1, 2}) {
    const Threads threads(count);
    expect_quiet_steps(nn::Sequential{nn::Linear(96, 128), nn::Relu(), nn::Linear(128, 20)}, 1);
    expect_quiet_steps(nn::MixtureOfExperts(96, 20), 1);
    expect_quiet_steps(nn::MixtureOfExperts(96, 20), 64);
  }
}

}  // namespace
}  // namespace reel
