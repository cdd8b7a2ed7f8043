#pragma once

#include <map>

#include <nlohmann/json.hpp>

#include "tests/training/files.h"

// Runs `reel` in the test's folder, as `bazel run` does in the caller's.
namespace reel {

using Words = std::vector<std::string>;

Words operator+(Words first, const Words& second);

// The whole command line for these arguments.
Words reel_command(const Words& arguments);

// Each must succeed. They give the last line of `reel train`, and all that `reel predict` prints.
nlohmann::json train(const Words& flags);
std::string predict(const Words& flags);

// It must fail with one line on stderr that has `message`, and print no result.
void expect_refusal(const Words& arguments, const std::string& message);

std::string file_text(const std::string& name);

// The contents of each file in a folder, as any program sees them, but for hidden ones.
using Files = std::map<std::string, std::string>;
Files files_in(const std::string& folder);

// Writes a CSV file of `id`, `size`, `colour`, `kind` and `price`. The last two follow from the two
// before them, which are sometimes missing. The kinds are "=big" and "<small>".
void write_shop(const std::string& name, int rows, std::uint64_t seed = 0);

}  // namespace reel
