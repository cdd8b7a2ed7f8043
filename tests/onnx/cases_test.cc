#include "tests/support.h"

namespace reel {
namespace {

TEST(OnnxsOwnCases, PassOrAreRefused) {
  const CommandResult result =
      run_command({"tests/onnx/run_cases", read_text("../reel_deps/onnx_cases.txt"),
                   testing::PrintToString(default_device())});
  EXPECT_EQ(result.status, 0) << result.out << result.err;
  EXPECT_TRUE(result.out.ends_with("\n1094 passed, 584 refused, 0 wrong, 0 failed\n"))
      << result.out;
}

}  // namespace
}  // namespace reel
