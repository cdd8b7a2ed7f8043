#include <cstdlib>
#include <sstream>

#include "tests/support.h"

namespace reel {
namespace {

// The linker keeps one copy of each inline function. One from the AVX-512 build, under a name that
// other code uses too, would crash machines without it.
TEST(EigenBuilds, ShareNoCode) {
  const char* nm = std::getenv("NM");
  ASSERT_NE(nm, nullptr);
  for (const std::string build : {"eigen_baseline", "eigen_avx2", "eigen_avx512"}) {
    const CommandResult listing =
        run_command({nm, "--defined-only", "--extern-only", "backends/cpu/lib" + build + ".a"});
    ASSERT_NE(listing.out.find("accumulate"), std::string::npos) << listing.err;
    std::istringstream lines(listing.out);
    for (std::string line; std::getline(lines, line);) {
      const bool is_code =
          line.find(" T ") != std::string::npos || line.find(" W ") != std::string::npos;
      EXPECT_TRUE(!is_code || line.find(build) != std::string::npos) << line;
    }
  }
}

}  // namespace
}  // namespace reel
