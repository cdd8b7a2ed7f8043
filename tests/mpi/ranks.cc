// What each rank does in mpi_test. Its argument names the case.

#include <mpi.h>
#include <unistd.h>

#include <iostream>
#include <string>

#include "reel/mpi.h"
#include "reel/reel.h"

namespace {

using namespace reel;

// The MPI call that the stand-ins below make fail, as it may under MPI_ERRORS_RETURN.
std::string failing_call;

void add_up(const ProcessGroup& group) {
  const int mine = group.rank() + 1;
  std::string line = std::to_string(num_threads()) + " threads:";
  for (const DType dtype : {DType::kF32, DType::kF64, DType::kI32, DType::kI64}) {
    const Tensor total = group.sum(full({100'000}, -mine, dtype));
    line += ' ' + std::to_string(cast(max(total), DType::kI32).item<int>());
  }
  std::cout << line + ' ' + std::to_string(group.broadcast(scalar(mine)).item<int>()) + '\n';
}

// With SSE2 alone a multiply and an add round twice, and with AVX2 once.
std::string product_bits() {
  const Tensor x = reshape(cast(arange(4096), DType::kF32), {64, 64}) / 7;
  const std::vector<float> product = matmul(x, x).to_vector<float>();
  return {reinterpret_cast<const char*>(product.data()), product.size() * sizeof(float)};
}

// The second sum must throw too, although MPI works again.
void sum_twice(const ProcessGroup& group, const std::string& call) {
  failing_call = call;
  try {
    group.sum(ones({3}));
  } catch (const Error&) {
    failing_call.clear();
    group.sum(ones({3}));
  }
}

int run(const std::string& name) {
  set_num_threads(6);
  if (name.starts_with("own_start")) MPI_Init(nullptr, nullptr);
  if (name == "MPI_Comm_idup") failing_call = name;
  if (name == "product") product_bits();
  const bool waits = name == "stall" || name.ends_with("wait");
  if (name.ends_with("absent")) pause();
  const ProcessGroup group = mpi_world({.timeout_seconds = waits ? 1.0 : 600.0});
  if (name.starts_with("MPI_")) return sum_twice(group, name), 0;
  if (name == "product") {
    std::cout << std::to_string(std::hash<std::string>()(product_bits())) + '\n';
    return 0;
  }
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

// MPI's profiling interface lets a program stand in for any call.
// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
int MPI_Comm_idup(MPI_Comm from, MPI_Comm* to, MPI_Request* request) {
  return failing_call == __func__ ? MPI_ERR_OTHER : PMPI_Comm_idup(from, to, request);
}

int MPI_Iallreduce(const void* mine, void* total, int count, MPI_Datatype type, MPI_Op op,
                   MPI_Comm ranks, MPI_Request* request) {
  if (failing_call == __func__) return MPI_ERR_OTHER;
  return PMPI_Iallreduce(mine, total, count, type, op, ranks, request);
}

int MPI_Ibcast(void* bytes, int count, MPI_Datatype type, int root, MPI_Comm ranks,
               MPI_Request* request) {
  if (failing_call == __func__) return MPI_ERR_OTHER;
  return PMPI_Ibcast(bytes, count, type, root, ranks, request);
}

int MPI_Test(MPI_Request* request, int* done, MPI_Status* status) {
  const int code = PMPI_Test(request, done, status);
  return failing_call == __func__ ? MPI_ERR_OTHER : code;
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

int main(int /*argc*/, char** argv) {
  try {
    return run(argv[1]);
  } catch (const Error& error) {
    std::cerr << error.what() << '\n';
    return error.kind() == ErrorKind::kCommunication ? 4 : 1;
  }
}
