#include "tests/fuzz/targets.h"

#include "tests/support.h"

namespace reel::fuzz {
namespace {

TEST(FuzzTargets, AcceptTheirSeeds) {
  for (const Target& target : targets()) {
    const std::vector<std::string> seeds = target.seeds();
    EXPECT_GE(seeds.size(), 5) << target.name;
    for (std::size_t i = 0; i < seeds.size(); ++i)
      EXPECT_NO_THROW(target.parse(seeds[i])) << target.name << ' ' << i;
  }
}

}  // namespace
}  // namespace reel::fuzz
