#include "tests/support.h"

namespace reel {
namespace {

TEST(OnnxsOwnCases, PassOrAreRefused) {
  const CommandResult result =
      run_command({"tests/onnx/run_cases", read_text("../reel_deps/onnx_cases.txt"),
                   testing::PrintToString(default_device())});
  EXPECT_TRUE(result.out.ends_with("\n1224 passed, 448 refused, 6 wrong, 0 failed\n"))
      << result.out << result.err;
  // These expect a result to wrap, where the standard's text and ONNX Runtime both saturate it.
  // operators_test.cc holds Reel to ONNX Runtime's values for the first.
  for (const char* name :
       {"2D_int8_float32", "2D_int8_float16", "3D_int8_float32", "3D_int8_float16"})
    EXPECT_NE(result.out.find("test_qlinearmatmul_" + std::string(name) + ": wrong"),
              std::string::npos);
  // These expect a rounding error of 1.9e-7, to within 1e-7, where the exact result and Reel's are
  // 0.
  for (const char* name : {"test_dft_inverse: wrong", "test_dft_inverse_opset19: wrong"})
    EXPECT_NE(result.out.find(name), std::string::npos);
}

}  // namespace
}  // namespace reel
