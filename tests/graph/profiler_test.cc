#include <sstream>

#include <nlohmann/json.hpp>

#include "tests/support.h"

namespace reel {
namespace {

Tensor layer(const Tensor& x, const Tensor& w) { return tanh(matmul(x, w)) * 2; }

TEST(Profiler, CountsEachKernelsWorkAndSharesOutTheTime) {
  const auto f = compile(layer);
  const Tensor x = rand({8, 16});
  const Tensor w = rand({16, 32});
  const Tensor expected = f(x, w);
  const Profiler profiler;
  for (int i = 0; i < 3; ++i) EXPECT_TRUE(matches(f(x, w), expected));

  ASSERT_EQ(profiler.profiles().size(), 1);
  const Profile profile = profiler.profiles()[0];
  EXPECT_EQ(profile.calls, 3);
  EXPECT_EQ(profile.device, x.device());
  // On Vulkan the product runs the loop too, and stores nothing in between.
  EXPECT_EQ(profile.arena_bytes, x.device().is_cpu() ? 8 * 32 * 4 : 0);
  ASSERT_EQ(profile.kernels.size(), 2);
  const KernelProfile& product = profile.kernels[0];
  EXPECT_EQ(product.name + ' ' + product.shapes, "matmul [8,16] [16,32]");
  EXPECT_EQ(product.flops, 2 * 8 * 16 * 32);
  EXPECT_EQ(product.bytes, 4 * (8 * 16 + 16 * 32 + 8 * 32));
  EXPECT_EQ(profile.kernels[1].name, "tanh multiply");
  EXPECT_EQ(profile.kernels[1].bytes, 4 * (2 * 8 * 32 + 1));
  EXPECT_GT(product.seconds, 0);
  EXPECT_LE(product.seconds + profile.kernels[1].seconds, profile.seconds);
  EXPECT_TRUE((std::ostringstream() << profile).str().find("tanh multiply [8,32]") !=
              std::string::npos);
}

TEST(Profiler, KeepsPlansApartAndSeesOnlyItsOwnLifetime) {
  const auto f = compile(layer);
  const Profiler outer;
  f(ones({1, 2}), ones({2, 2}));
  {
    const Profiler inner;
    f(ones({1, 2}), ones({2, 2}));
    EXPECT_EQ(inner.profiles().size(), 1);
  }
  f(ones({3, 2}), ones({2, 2}));
  ASSERT_EQ(outer.profiles().size(), 2);
  for (const Profile& profile : outer.profiles()) EXPECT_EQ(profile.calls, 1);
}

TEST(Profiler, WritesATraceOfTheFirstCalls) {
  const auto f = compile(layer);
  const Profiler profiler;
  for (int i = 0; i < 40; ++i) f(ones({8, 8}), ones({8, 8}));
  profiler.save_trace(temp_path("trace.json"));
  const auto events = nlohmann::json::parse(read_text(temp_path("trace.json")))["traceEvents"];
  ASSERT_EQ(events.size(), 2 * 32);
  EXPECT_EQ(events[0]["name"], "matmul");
  EXPECT_EQ(events[0]["ph"], "X");
  EXPECT_LE(events[0]["ts"], events[1]["ts"]);
}

}  // namespace
}  // namespace reel
