#include "tests/backends/new_process.h"

#include <gtest/gtest-spi.h>

#include "tests/support.h"

namespace reel {

void in_new_process(const std::function<void()>& check) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto run = [&] {
    testing::TestPartResultArray failures;
    {
      const testing::ScopedFakeTestPartResultReporter reporter(&failures);
      check();
      EXPECT_TRUE(near(ones({1}, DType::kF32, Device::cpu()) + 1, {2}));
    }
    for (int i = 0; i < failures.size(); ++i) std::cerr << failures.GetTestPartResult(i);
    std::exit(failures.size());
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), "");
}

}  // namespace reel
