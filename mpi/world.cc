// The package ships this file to be compiled against the user's own MPI, so it includes public
// headers only.

#include "reel/mpi/world.h"

#include <mpi.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <memory>
#include <string>
#include <vector>

#include "reel/core/error.h"
#include "reel/core/threads.h"

namespace reel {
namespace {

// MPI counts in an int, so a long message goes in pieces.
constexpr std::int64_t kLongestPiece = std::int64_t{1} << 27;

MPI_Datatype type_for(DType dtype) {
  if (is_floating(dtype)) return dtype == DType::kF32 ? MPI_FLOAT : MPI_DOUBLE;
  return dtype == DType::kI32 ? MPI_INT32_T : MPI_INT64_T;
}

// Idle threads spin, so more of them than there are cores would slow every rank.
void share_cores(MPI_Comm machine) {
  cpu_set_t mine{};
  sched_getaffinity(0, sizeof mine, &mine);
  int ranks = 0;
  MPI_Comm_size(machine, &ranks);
  std::vector<cpu_set_t> all(ranks);
  MPI_Allgather(&mine, sizeof mine, MPI_BYTE, all.data(), sizeof mine, MPI_BYTE, machine);
  const auto sharing =
      std::ranges::count_if(all, [&](const cpu_set_t& other) { return CPU_EQUAL(&mine, &other); });
  if (sharing > 1) set_num_threads(std::max(num_threads() / static_cast<int>(sharing), 1));
}

// mpirun stops the job when a rank dies. The other ways to hang are seen to here: every exchange
// has a time limit, and a rank that ends early tells the next one.
class MpiTransport final : public internal::Transport {
 public:
  explicit MpiTransport(const MpiOptions& options) : timeout_(options.timeout_seconds) {
    int is_started = 0;
    MPI_Initialized(&is_started);
    if (is_started == 0) start();
    MPI_Comm_dup(MPI_COMM_WORLD, &world_);
    MPI_Comm_rank(world_, &rank);
    MPI_Comm_size(world_, &size);

    MPI_Comm machine = MPI_COMM_NULL;
    MPI_Comm_split_type(world_, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &machine);
    MPI_Comm_rank(machine, &local_rank);
    share_cores(machine);
    MPI_Comm_free(&machine);
    arrange_farewells();
  }

  void sum(DType dtype, const std::byte* mine, std::byte* total, std::int64_t count) override {
    in_pieces(count, [&](std::int64_t first, int length, MPI_Request* request) {
      const std::int64_t offset = first * item_size(dtype);
      MPI_Iallreduce(mine + offset, total + offset, length, type_for(dtype), MPI_SUM, world_,
                     request);
    });
  }

  void broadcast(std::byte* bytes, std::int64_t count) override {
    in_pieces(count, [&](std::int64_t first, int length, MPI_Request* request) {
      MPI_Ibcast(bytes + first, length, MPI_BYTE, 0, world_, request);
    });
  }

 private:
  // MPI_Finalize waits for every rank, which after a failure would be for ever.
  void start() {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided);
    const auto finish = [](int status, void* self) {
      const auto& transport = *static_cast<MpiTransport*>(self);
      int is_finished = 0;
      MPI_Finalized(&is_finished);
      if (status == 0 && is_finished == 0 && transport.failure_.empty() &&
          transport.process_ == getpid())
        MPI_Finalize();
    };
    on_exit(finish, this);
  }

  int previous() const { return (rank + size - 1) % size; }

  // MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF, whoever calls it.
  void arrange_farewells() {
    MPI_Irecv(&exchanges_of_previous_, 1, MPI_INT64_T, previous(), 0, world_, &farewell_);
    const auto say = [](MPI_Comm /*self*/, int /*key*/, void* self, void* /*state*/) {
      auto& transport = *static_cast<MpiTransport*>(self);
      if (!transport.failure_.empty()) return MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
      transport.failure_ = "MPI has been finalized";
      MPI_Send(&transport.exchanges_, 1, MPI_INT64_T, (transport.rank + 1) % transport.size, 0,
               transport.world_);
      return MPI_Wait(&transport.farewell_, MPI_STATUS_IGNORE);
    };
    int key = 0;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, say, &key, nullptr);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, this);
  }

  static bool is_done(MPI_Request& request) {
    int done = 0;
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    return done != 0;
  }

  // After a failure MPI is not called again, since it may still write to the message's buffer.
  void in_pieces(std::int64_t count, const auto& begin) {
    for (std::int64_t first = 0; first < count && failure_.empty(); first += kLongestPiece) {
      MPI_Request request = MPI_REQUEST_NULL;
      begin(first, static_cast<int>(std::min(count - first, kLongestPiece)), &request);
      ++exchanges_;
      wait(request);
    }
    if (!failure_.empty()) throw Error(ErrorKind::kCommunication, "mpi: " + failure_);
  }

  void wait(MPI_Request& request) {
    const auto start = std::chrono::steady_clock::now();
    while (failure_.empty() && !is_done(request)) {
      if (is_done(farewell_) && exchanges_of_previous_ < exchanges_) {
        failure_ = "rank " + std::to_string(previous()) + " has ended, while rank " +
                   std::to_string(rank) + " waits for it; every rank must make the same calls";
      } else if (std::chrono::steady_clock::now() - start > timeout_) {
        failure_ = "rank " + std::to_string(rank) +
                   " has waited for the others for longer than MpiOptions::timeout_seconds";
      }
    }
  }

  std::chrono::duration<double> timeout_;
  pid_t process_ = getpid();  // A child of fork inherits the exit handler.
  MPI_Comm world_ = MPI_COMM_NULL;
  MPI_Request farewell_ = MPI_REQUEST_NULL;
  std::int64_t exchanges_ = 0;
  std::int64_t exchanges_of_previous_ = 0;  // Arrives as that rank ends.
  std::string failure_;
};

}  // namespace

ProcessGroup mpi_world(const MpiOptions& options) {
  if (!(options.timeout_seconds > 0))
    throw Error(ErrorKind::kInvalidArgument, "mpi_world: timeout_seconds must be more than 0");
  // Never destroyed, because MPI uses it as the program exits.
  static const auto* const world =
      new ProcessGroup(internal::group_over(std::make_shared<MpiTransport>(options)));
  return *world;
}

}  // namespace reel
