#pragma once

#include <cstdint>

// Makes the Vulkan driver seem as loose, as small or as faulty as a real one may be. Each lasts for
// the rest of the process, and those that change what a device reports must come before its first
// use.
namespace reel::stand_in {

// Every division becomes a reciprocal and a product, as AMD's compiler makes it. The reciprocal,
// and the reciprocal of a square root, are also too large by the share `error`. Any test program
// does this with no error if REEL_TEST_DIVISION is "loose".
void loosen_division(double error = 0);

void limit_allocations(std::int64_t bytes);

// Lists the first device twice: as two devices, or as one that has two drivers.
void list_twice(bool is_one_device);

// Lists a queue family for compute alone, after one for graphics.
void add_compute_queue();

// Lists cooperative matrices as before, and compiles no shader that has them.
void refuse_matrices();

}  // namespace reel::stand_in
