#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <thread>

#include "reel/backends/cpu/runtime/schedule.h"
#include "reel/backends/cpu/thread_pool.h"
#include "reel/core/base/platform/cgroup.h"
#include "reel/core/ir/primitives.h"
#include "tests/support.h"

namespace reel {
namespace {

using internal::cpu::parallel_for;

TEST(ThreadPool, RunsEachTaskOnceEvenWhenNested) {
  const Threads threads(3);
  for (int count = 0; count < 200; ++count) {
    std::vector<std::atomic<int>> runs(count);
    parallel_for(count, [&](int task) { parallel_for(2, [&](int) { ++runs[task]; }); });
    ASSERT_EQ(std::count(runs.begin(), runs.end(), 2), count);
  }
}

TEST(ThreadPool, WakesSleepingWorkers) {
  const Threads threads(2);
  for (int round = 0; round < 3; ++round) {
    // Neither task can end until another thread has started the other.
    std::atomic<int> started = 0;
    parallel_for(2, [&](int) {
      ++started;
      while (started < 2) std::this_thread::yield();
    });
    EXPECT_EQ(started, 2);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

TEST(ThreadPool, PassesOnAnErrorAndCarriesOn) {
  const Threads threads(2);
  const Tensor indices = where(reshape(arange(100'000), {1000, 100}) == 99'999, 100, 0);
  EXPECT_ERROR(take_along_axis(ones({1000, 100}), indices, 1), kIndex, "index 100");
  EXPECT_TRUE(near(sum(exp(zeros({100'000}))), {100'000}));
}

TEST(ThreadPool, AForkedChildCanCompute) {
  const Threads threads(2);
  const auto compute = [] { return sum(exp(zeros({500'000}))).item<float>(); };
  ASSERT_EQ(compute(), 500'000);
  const pid_t child = fork();
  if (child == 0) _exit(compute() == 500'000 ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(Threads, CountIsChecked) {
  EXPECT_ERROR(set_num_threads(0), kInvalidArgument, "set_num_threads");
}

TEST(Threads, TheTightestCgroupQuotaCounts) {
  const auto write = [](const std::string& name, const std::string& text) {
    std::filesystem::create_directories(temp_path(name).parent_path());
    write_text(name, text);
  };
  write("proc/self/cgroup", "4:cpu,cpuacct:/job\n0::/pod/app\n");
  write("sys/fs/cgroup/pod/app/cpu.max", "max 100000\n");
  write("sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_quota_us", "-1\n");
  write("sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(internal::cgroup_core_quota(temp_path("")), std::nullopt);
  write("sys/fs/cgroup/pod/cpu.max", "350000 100000\n");
  EXPECT_EQ(internal::cgroup_core_quota(temp_path("")), 3);
  write("sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_quota_us", "50000\n");
  EXPECT_EQ(internal::cgroup_core_quota(temp_path("")), 1);
}

// Step i writes buffer i, and all take the same time.
std::vector<internal::cpu::Stage> stages_for(const std::vector<std::vector<int>>& reads,
                                             int threads, double nanoseconds = 5000) {
  internal::Plan plan;
  for (const std::vector<int>& buffers : reads) {
    internal::Step step{&internal::kSoftmax};
    for (const int buffer : buffers) step.inputs.push_back({buffer});
    step.results.push_back({static_cast<int>(plan.steps.size())});
    plan.steps.push_back(step);
    plan.buffers.push_back({internal::Buffer::Kind::kTemporary, 64});
  }
  return schedule(plan, std::vector<internal::cpu::Work>(reads.size(), {1, nanoseconds}), threads);
}

TEST(Schedule, BranchesRunSideBySideBetweenTheirForkAndJoin) {
  const std::vector<std::vector<int>> diamond = {{}, {0}, {1}, {0}, {3}, {2, 4}};
  using Stages = std::vector<internal::cpu::Stage>;
  EXPECT_EQ(stages_for(diamond, 2), (Stages{{{0}}, {{1, 2}, {3, 4}}, {{5}}}));
  EXPECT_EQ(stages_for(diamond, 1).size(), 1);
}

TEST(Schedule, BranchesOfShortStepsAreApartFromTheirFork) {
  const std::vector<std::vector<int>> fork = {{}, {0}, {1}, {2}, {3}, {0}, {5}, {6}, {7}};
  using Stages = std::vector<internal::cpu::Stage>;
  EXPECT_EQ(stages_for(fork, 2, 600), (Stages{{{0}}, {{1, 2, 3, 4}, {5, 6, 7, 8}}}));
}

}  // namespace
}  // namespace reel
