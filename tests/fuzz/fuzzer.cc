// libFuzzer's entry points, for the target that REEL_FUZZ_TARGET names. Its seeds are first written
// to the folder REEL_FUZZ_SEEDS, if that is set.

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <iostream>

#include "tests/fuzz/targets.h"

namespace {

const reel::fuzz::Target* target = nullptr;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" std::size_t LLVMFuzzerMutate(char* data, std::size_t size, std::size_t most);

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  const char* name = std::getenv("REEL_FUZZ_TARGET");
  for (const reel::fuzz::Target& each : reel::fuzz::targets()) {
    if (name != nullptr && each.name == name) target = &each;
  }
  if (target == nullptr) {
    std::cerr << "REEL_FUZZ_TARGET names no target\n";
    std::exit(2);
  }
  reel::set_num_threads(1);
  if (const char* folder = std::getenv("REEL_FUZZ_SEEDS")) {
    int count = 0;
    for (const std::string& seed : target->seeds())
      std::ofstream(std::filesystem::path(folder) / ("seed-" + std::to_string(count++)),
                    std::ios::binary)
          << seed;
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) try {
  target->parse({data, size});
  return 0;
} catch (const reel::Error&) {
  return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t size, std::size_t most,
                                               unsigned seed) {
  reel::fuzz::Random random(seed);
  if (!target->mutate || random() % 4 == 0) return LLVMFuzzerMutate(data, size, most);
  std::string changed = target->mutate({data, size}, random);
  while (random() % 2 == 0) changed = target->mutate(changed, random);
  return changed.copy(data, most);
}
// NOLINTEND(readability-identifier-naming)
