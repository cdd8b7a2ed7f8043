#pragma once

#include <fstream>
#include <string>
#include <string_view>

namespace reel::benchmarks {

// One of the process's sizes: "VmRSS:" is what is resident, and "VmHWM:" the most that has been.
inline double memory_mebibytes(std::string_view field) {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != field) {
  }
  double kibibytes = 0;
  status >> kibibytes;
  return kibibytes / 1024;
}

}  // namespace reel::benchmarks
