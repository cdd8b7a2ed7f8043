// What the library asks of the system: saving and finding files, and counting cores.

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <csignal>

#include "reel/core/base/files/file.h"
#include "reel/core/base/platform/cgroup.h"
#include "tests/files/stand_ins.h"
#include "tests/support.h"

namespace reel {
namespace {

namespace fs = std::filesystem;
using internal::write_file;
using internal::WriteBytes;

std::ptrdiff_t file_count() { return std::distance(fs::directory_iterator(temp_path("")), {}); }

Graph graph_of(const Variable& weight) {
  return trace([weight] { return 2 * weight; }, {});
}

// The parameter says whether the file system has files without names.
class Saving : public testing::TestWithParam<bool> {
 protected:
  Saving() { stand_ins = {.has_unnamed_files = GetParam()}; }
  ~Saving() override { stand_ins = {}; }

  const fs::path file_ = write_text("file", "old");
};
INSTANTIATE_TEST_SUITE_P(, Saving, testing::Bool());

TEST_P(Saving, SyncsTheBytesAndThenTheName) {
  write_file(file_, "new");
  EXPECT_EQ(stand_ins.calls, (std::vector<std::string>{"sync file", "rename", "sync folder"}));
  EXPECT_EQ(read_text(file_), "new");
}

TEST_P(Saving, ASignalLeavesTheOldFileAndNoDraft) {
  std::vector<int> signals = {SIGINT, SIGTERM, SIGHUP};
  if (GetParam()) signals.push_back(SIGKILL);
  for (const int signal : signals) {
    const int status = status_of_child([&] {
      std::signal(signal, SIG_DFL);
      write_file(file_, [&](const WriteBytes& write) {
        write("half");
        raise(signal);
        write("the rest");
      });
      return 0;
    });
    EXPECT_EQ(status, 128 + signal);
    EXPECT_EQ(read_text(file_), "old");
    EXPECT_EQ(file_count(), 1);
  }
}

TEST_P(Saving, NeverOpensAFileThatHasADraftsName) {
  const fs::path mine = write_text("mine", "kept");
  for (int serial = 0; serial < 200; ++serial)
    fs::create_symlink(mine, internal::to_text(file_.string(), '.', getpid(), '-', serial, ".tmp"));
  write_file(file_, "new");
  EXPECT_EQ(read_text(mine), "kept");
  EXPECT_EQ(read_text(file_), "new");
  EXPECT_EQ(file_count(), 202);
}

TEST_P(Saving, KeepsTheOwnerAndThePermissions) {
  // Only root can give a file away.
  const bool is_given_away = chown(file_.c_str(), 1234, 5678) == 0;
  ASSERT_EQ(chmod(file_.c_str(), 0640), 0);
  write_file(file_, "new");
  struct stat now = {};
  ASSERT_EQ(stat(file_.c_str(), &now), 0);
  EXPECT_EQ(now.st_uid, is_given_away ? 1234 : geteuid());
  EXPECT_EQ(now.st_gid, is_given_away ? 5678 : getegid());
  EXPECT_EQ(now.st_mode & 0777, 0640);
}

TEST_P(Saving, TakesTheLongestName) {
  const fs::path longest = temp_path(std::string(NAME_MAX, 'x'));
  write_file(longest, "new");
  EXPECT_EQ(read_text(longest), "new");
}

TEST(Save, RefusesAReadOnlyFileAndALoopOfLinks) {
  const fs::path file = write_text("file", "old");
  fs::permissions(file, fs::perms::owner_read);
  fs::create_symlink("file", temp_path("link"));
  fs::create_symlink("loop", temp_path("loop"));
  EXPECT_ERROR(save_npy(ones({2}), file), kFile, "file: cannot write", "read-only");
  EXPECT_ERROR(save_tensors({}, temp_path("link")), kFile, "read-only");
  EXPECT_ERROR(save_graph(graph_of(Variable(ones({100}))), file), kFile, "read-only");
  EXPECT_ERROR(save_tensors({}, temp_path("loop")), kFile, "loop: cannot write");
  EXPECT_EQ(read_text(file), "old");
  EXPECT_EQ(file_count(), 3);
}

TEST(Save, WritesToADescriptorAtItsPosition) {
  const int log = open(temp_path("log").c_str(), O_WRONLY | O_CREAT, 0600);
  const std::string number = std::to_string(log);
  fs::create_symlink("/dev/fd/" + number, temp_path("link"));
  ASSERT_EQ(write(log, "a", 1), 1);
  write_file("/dev/fd/" + number, "b");
  write_file("/proc/self/fd/" + number, "c");
  write_file(temp_path("link"), "d");
  ASSERT_EQ(write(log, "e", 1), 1);
  close(log);
  EXPECT_EQ(read_text(temp_path("log")), "abcde");

  // A service's output is often a socket, which cannot be opened by name.
  std::array<int, 2> ends{};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
  write_file("/dev/fd/" + std::to_string(ends[0]), "f");
  char received = 0;
  EXPECT_EQ(read(ends[1], &received, 1), 1);
  EXPECT_EQ(received, 'f');
  std::ranges::for_each(ends, close);
}

TEST(Save, AGraphGoesWholeToADescriptor) {
  const int out = open(temp_path("out").c_str(), O_WRONLY | O_CREAT, 0600);
  save_graph(graph_of(Variable(ones({100}))), "/dev/fd/" + std::to_string(out));
  close(out);
  EXPECT_EQ(file_count(), 1);
  EXPECT_TRUE(matches(load_graph(temp_path("out"))()[0], full({100}, 2.0)));
}

TEST(Save, APrivateGraphHasPrivateWeights) {
  const fs::perms own = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(write_text("g.json", ""), own);
  save_graph(graph_of(Variable(ones({100}))), temp_path("g.json"));
  EXPECT_EQ(file_count(), 2);
  for (const fs::path& file : fs::directory_iterator(temp_path("")))
    EXPECT_EQ(fs::status(file).permissions(), own) << file;
}

TEST(Load, AGraphAndItsWeightsMayBeLinksIntoAnotherFolder) {
  fs::create_directories(temp_path("snapshots/main"));
  fs::create_directory(temp_path("blobs"));
  save_graph(graph_of(Variable(ones({100}))), temp_path("snapshots/main/g.json"));
  fs::path weights;
  for (const fs::path& file :
       std::vector<fs::path>(fs::directory_iterator(temp_path("snapshots/main")), {})) {
    const std::string blob = "blobs/" + std::to_string(fs::file_size(file));
    fs::rename(file, temp_path(blob));
    fs::create_symlink("../../" + blob, file);
    if (file.extension() != ".json") weights = file;
  }
  fs::create_symlink("snapshots/main/g.json", temp_path("latest.json"));
  for (const char* name : {"snapshots/main/g.json", "latest.json"})
    EXPECT_TRUE(matches(load_graph(temp_path(name))()[0], full({100}, 2.0))) << name;

  fs::rename(fs::canonical(weights), temp_path("secret"));
  fs::remove(weights);
  fs::create_symlink(temp_path("secret"), weights);
  EXPECT_ERROR(load_graph(temp_path("snapshots/main/g.json")), kFile, "leaves the model's folder");
}

TEST(Load, RunningOutOfMemoryIsAnErrorThatNamesTheFile) {
  EXPECT_ERROR(internal::in_file("big.json", [] { throw std::bad_alloc(); }), kOutOfMemory,
               "big.json: out of memory");
}

TEST(Cores, AreCountedOnAMachineWithOverAThousand) {
  stand_ins.allowed_cpus = 48;
  EXPECT_EQ(internal::usable_cores(), std::min(48, internal::cgroup_core_quota("/").value_or(48)));
  stand_ins = {};
}

TEST(Cores, TheQuotaIsFoundWhereverTheCgroupsAreMounted) {
  const auto write = [](const std::string& name, const std::string& text) {
    fs::create_directories(temp_path(name).parent_path());
    write_text(name, text);
  };
  // As in a container, only a part of each hierarchy is mounted.
  write("proc/self/cgroup", "5:cpuset:/job\n4:cpu,cpuacct:/docker/abc\n0::/pod/app\n");
  write("proc/self/mountinfo",
        "30 1 0:26 /pod /my\\040groups rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
        "31 1 0:26 /other /other rw - cgroup2 cgroup2 rw\n"
        "32 1 0:27 /docker/abc /cg/time rw - cgroup none rw,cpu,cpuacct\n"
        "33 1 0:28 / /cg/sets rw - cgroup none rw,cpuset\n");
  write("other/cpu.max", "100000 100000\n");
  EXPECT_EQ(internal::cgroup_core_quota(temp_path("")), std::nullopt);
  write("my groups/cpu.max", "700000 100000\n");
  EXPECT_EQ(internal::cgroup_core_quota(temp_path("")), 7);
  write("my groups/app/cpu.max", "500000 100000\n");
  EXPECT_EQ(internal::cgroup_core_quota(temp_path("")), 5);
  write("cg/time/cpu.cfs_quota_us", "200000\n");
  write("cg/time/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(internal::cgroup_core_quota(temp_path("")), 2);
}

}  // namespace
}  // namespace reel
