// The package ships this file to be compiled against the user's own MPI, so it includes public
// headers only.

#include "reel/training/parallel/mpi/world.h"

#include <mpi.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <future>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "reel/core/base/error.h"
#include "reel/core/base/platform/threads.h"

namespace reel {
namespace {

using Clock = std::chrono::steady_clock;

// MPI counts in an int, so a long message goes in pieces.
constexpr std::int64_t kLongestPiece = std::int64_t{1} << 27;

MPI_Datatype type_for(DType dtype) {
  if (is_floating(dtype)) return dtype == DType::kF32 ? MPI_FLOAT : MPI_DOUBLE;
  return dtype == DType::kI32 ? MPI_INT32_T : MPI_INT64_T;
}

// mpirun stops the job when a rank dies. The other ways to hang are seen to here: the start and
// every exchange have a time limit, and a rank that ends early tells the next one.
class MpiTransport final : public internal::Transport {
 public:
  explicit MpiTransport(const MpiOptions& options) : timeout_(options.timeout_seconds) {}

  // It is apart from the constructor because MPI keeps pointers to members, even if it throws.
  void connect() {
    refuse_after_failure();
    int is_started = 0;
    check(MPI_Initialized(&is_started), "MPI_Initialized");
    if (is_started == 0) start();
    watch_for_the_end();
    check(MPI_Comm_idup(MPI_COMM_WORLD, &world_, &request_), "MPI_Comm_idup");
    wait();
    check(MPI_Comm_set_errhandler(world_, MPI_ERRORS_RETURN), "MPI_Comm_set_errhandler");
    check(MPI_Comm_rank(world_, &rank), "MPI_Comm_rank");
    check(MPI_Comm_size(world_, &size), "MPI_Comm_size");

    MPI_Comm machine = MPI_COMM_NULL;
    check(MPI_Comm_split_type(world_, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &machine),
          "MPI_Comm_split_type");
    check(MPI_Comm_rank(machine, &local_rank), "MPI_Comm_rank");
    share_cores(machine);
    check(MPI_Comm_free(&machine), "MPI_Comm_free");
    check(MPI_Irecv(&exchanges_of_previous_, 1, MPI_INT64_T, previous(), 0, world_, &farewell_),
          "MPI_Irecv");
  }

  void sum(DType dtype, const std::byte* mine, std::byte* total, std::int64_t count) override {
    in_pieces(count, [&](std::int64_t first, int length) {
      const std::int64_t offset = first * item_size(dtype);
      check(MPI_Iallreduce(mine + offset, total + offset, length, type_for(dtype), MPI_SUM, world_,
                           &request_),
            "MPI_Iallreduce");
    });
  }

  void broadcast(std::byte* bytes, std::int64_t count) override {
    in_pieces(count, [&](std::int64_t first, int length) {
      check(MPI_Ibcast(bytes + first, length, MPI_BYTE, 0, world_, &request_), "MPI_Ibcast");
    });
  }

 private:
  // After a failure MPI is not called again, since it may still write to the message's buffer.
  void refuse_after_failure() const {
    if (!failure_.empty()) throw Error(ErrorKind::kCommunication, "mpi: " + failure_);
  }

  void give_up(const std::string& cause) {
    failure_ = cause;
    refuse_after_failure();
  }

  void check(int code, const char* call) {
    if (code == MPI_SUCCESS) return;
    std::array<char, MPI_MAX_ERROR_STRING> text{};
    int length = 0;
    const bool is_known = MPI_Error_string(code, text.data(), &length) == MPI_SUCCESS;
    give_up(call + (" failed: " + (is_known ? text.data() : "error " + std::to_string(code))));
  }

  void check_time(Clock::time_point began) {
    if (Clock::now() - began <= timeout_) return;
    give_up("this rank has waited for the others " +
            std::string(exchanges_ == 0 ? "to start " : "") +
            "for longer than MpiOptions::timeout_seconds");
  }

  // MPI_Init_thread waits for every rank and has no time limit, so it runs on a thread that can be
  // left waiting. MPI wants the same thread to call MPI_Finalize.
  void start() {
    std::future<int> outcome = started_.get_future();
    starter_ = std::thread([this, ending = ending_.get_future()] {
      started_.set_value(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &thread_level_));
      ending.wait();
      MPI_Finalize();
    });
    const Clock::time_point began = Clock::now();
    while (outcome.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready)
      check_time(began);
    if (const int code = outcome.get(); code != MPI_SUCCESS)
      give_up("MPI_Init_thread failed: error " + std::to_string(code));
    if (thread_level_ < MPI_THREAD_SERIALIZED)
      give_up("this MPI lacks MPI_THREAD_SERIALIZED; call MPI_Init before mpi_world");
    on_exit([](int status, void* self) { static_cast<MpiTransport*>(self)->finish(status); }, this);
  }

  // MPI_Finalize waits for every rank, which after a failure would be for ever.
  void finish(int status) {
    if (status != 0 || !failure_.empty() || process_ != getpid()) return;
    ending_.set_value();
    starter_.join();
  }

  // Idle threads spin, so more of them than there are cores would slow every rank.
  void share_cores(MPI_Comm machine) {
    const internal::CpuMask mine = internal::allowed_cpus();
    int ranks = 0;
    check(MPI_Comm_size(machine, &ranks), "MPI_Comm_size");
    std::vector<internal::CpuMask> all(ranks);
    check(MPI_Allgather(&mine, sizeof mine, MPI_BYTE, all.data(), sizeof mine, MPI_BYTE, machine),
          "MPI_Allgather");
    const auto sharing = static_cast<int>(std::ranges::count(all, mine));
    if (sharing > 1) set_num_threads(std::max(num_threads() / sharing, 1));
  }

  int previous() const { return (rank + size - 1) % size; }

  // MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF, whoever calls it.
  void watch_for_the_end() {
    const auto say_farewell = [](MPI_Comm /*self*/, int /*key*/, void* self, void* /*state*/) {
      auto& transport = *static_cast<MpiTransport*>(self);
      if (!transport.failure_.empty()) return MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
      transport.failure_ = "MPI has been finalized";
      const int code = MPI_Send(&transport.exchanges_, 1, MPI_INT64_T,
                                (transport.rank + 1) % transport.size, 0, transport.world_);
      if (code != MPI_SUCCESS) return MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
      return MPI_Wait(&transport.farewell_, MPI_STATUS_IGNORE);
    };
    int key = 0;
    check(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, say_farewell, &key, nullptr),
          "MPI_Comm_create_keyval");
    check(MPI_Comm_set_attr(MPI_COMM_SELF, key, this), "MPI_Comm_set_attr");
  }

  bool is_done(MPI_Request& request) {
    int done = 0;
    check(MPI_Test(&request, &done, MPI_STATUS_IGNORE), "MPI_Test");
    return done != 0;
  }

  void in_pieces(std::int64_t count, const auto& begin) {
    refuse_after_failure();
    for (std::int64_t first = 0; first < count; first += kLongestPiece) {
      begin(first, static_cast<int>(std::min(count - first, kLongestPiece)));
      ++exchanges_;
      wait();
    }
  }

  void wait() {
    const Clock::time_point began = Clock::now();
    while (!is_done(request_)) {
      if (is_done(farewell_) && exchanges_of_previous_ < exchanges_) {
        give_up("rank " + std::to_string(previous()) + " has ended, while rank " +
                std::to_string(rank) + " waits for it; every rank must make the same calls");
      }
      check_time(began);
    }
  }

  std::chrono::duration<double> timeout_;
  pid_t process_ = getpid();  // A child of fork inherits the exit handler.
  std::thread starter_;
  std::promise<int> started_;
  std::promise<void> ending_;
  int thread_level_ = 0;
  MPI_Comm world_ = MPI_COMM_NULL;
  MPI_Request request_ = MPI_REQUEST_NULL;
  MPI_Request farewell_ = MPI_REQUEST_NULL;
  std::int64_t exchanges_ = 0;
  std::int64_t exchanges_of_previous_ = 0;  // Arrives as that rank ends.
  std::string failure_;
};

}  // namespace

ProcessGroup mpi_world(const MpiOptions& options) {
  if (!(options.timeout_seconds > 0))
    throw Error(ErrorKind::kInvalidArgument, "mpi_world: timeout_seconds must be more than 0");
  // Neither is ever destroyed, because MPI uses the transport as the program exits.
  static const auto* const transport =
      new std::shared_ptr<MpiTransport>(std::make_shared<MpiTransport>(options));
  static const auto* const world = [] {
    (*transport)->connect();
    return new ProcessGroup(internal::group_over(*transport));
  }();
  return *world;
}

}  // namespace reel
