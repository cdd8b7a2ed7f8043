// What each rank does in mpi_test. Its argument names the case.

#include <mpi.h>
#include <unistd.h>

#include <iostream>
#include <string>

#include "reel/mpi.h"
#include "reel/reel.h"

namespace {

using namespace reel;

void add_up(const ProcessGroup& group) {
  const int mine = group.rank() + 1;
  std::string line = std::to_string(num_threads()) + " threads:";
  for (const DType dtype : {DType::kF32, DType::kF64, DType::kI32, DType::kI64}) {
    const Tensor total = group.sum(full({100'000}, -mine, dtype));
    line += ' ' + std::to_string(cast(max(total), DType::kI32).item<int>());
  }
  std::cout << line + ' ' + std::to_string(group.broadcast(scalar(mine)).item<int>()) + '\n';
}

int run(const std::string& name) {
  set_num_threads(6);
  if (name == "own_start") MPI_Init(nullptr, nullptr);
  const ProcessGroup group = mpi_world({.timeout_seconds = name == "stall" ? 1.0 : 600.0});
  if (group.rank() == 1) {
    if (name == "leave") return 0;
    if (name == "fail") return 3;
    if (name == "stall") pause();
  }
  add_up(group);
  if (name == "own_start") MPI_Finalize();
  return 0;
}

}  // namespace

int main(int /*argc*/, char** argv) {
  try {
    return run(argv[1]);
  } catch (const Error& error) {
    std::cerr << error.what() << '\n';
    return error.kind() == ErrorKind::kCommunication ? 4 : 1;
  }
}
