// Ranks as processes, all on this machine.

#include <unistd.h>

#include <csignal>
#include <thread>

#include "tests/tools/command.h"

namespace reel {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

Words mpirun(int ranks, const Words& program) {
  const std::string prefix = read_text("../reel_deps/prefix.txt");
  Words words = {"env", "BUILD_WORKING_DIRECTORY=" + temp_path("").string(),
                 "HOME=" + temp_path("").string(),
                 // Open MPI leaves its own memory allocated.
                 "LSAN_OPTIONS=detect_leaks=0", prefix + "/bin/mpirun"};
  if (geteuid() == 0) words.emplace_back("--allow-run-as-root");
  // Open MPI's hooks on memory calls end in an illegal instruction under ASan.
  const Words no_hooks = {"--mca", "memory", "^patcher"};
  const Words any_cores = {"--map-by", ":OVERSUBSCRIBE", "--bind-to", "none"};
  const Words shared_memory = {"--mca", "pml", "ob1", "--mca", "btl", "self,sm"};
  const Words no_ssh = {"--prtemca", "plm", "ssh", "--prtemca", "plm_ssh_agent", "false"};
  return words + no_hooks + any_cores + shared_memory + no_ssh +
         Words{"-n", std::to_string(ranks)} + program;
}

CommandResult run_ranks(int ranks, const std::string& name) {
  return run_command(mpirun(ranks, {"tests/mpi/ranks", name}));
}

bool says(const CommandResult& result, const std::string& text) {
  return result.err.find(text) != std::string::npos;
}

TEST(Mpi, RanksSumAndShareTheirCores) {
  const std::string line = "2 threads: -6 -6 -6 -6 1\n";
  const std::string from_each = line + line + line;
  for (const char* name : {"sum", "own_start"}) {
    const CommandResult result = run_ranks(3, name);
    EXPECT_EQ(result.status, 0) << result.err;
    EXPECT_EQ(result.out, from_each);
  }
}

TEST(Mpi, NoRankWaitsForOneThatHasLeftFailedOrStalled) {
  const CommandResult left = run_ranks(3, "leave");
  EXPECT_EQ(left.status, 4);
  EXPECT_TRUE(says(left, "rank 1 has ended, while rank 2 waits")) << left.err;
  EXPECT_EQ(run_ranks(2, "fail").status, 3);
  const CommandResult stalled = run_ranks(2, "stall");
  EXPECT_EQ(stalled.status, 4);
  EXPECT_TRUE(says(stalled, "timeout_seconds")) << stalled.err;
}

TEST(Mpi, NoRankWaitsForOneThatNeverStarts) {
  for (const std::string start : {"", "own_start_and_"}) {
    const CommandResult result =
        run_command(mpirun(1, {"tests/mpi/ranks", start + "wait", ":", "-n", "1", "tests/mpi/ranks",
                               start + "absent"}));
    EXPECT_EQ(result.status, 4) << result.err;
    EXPECT_TRUE(says(result, "waited for the others to start")) << result.err;
  }
}

TEST(Mpi, ACallThatFailsIsACommunicationError) {
  for (const std::string call : {"MPI_Comm_idup", "MPI_Iallreduce", "MPI_Ibcast", "MPI_Test"}) {
    const CommandResult result = run_ranks(1, call);
    EXPECT_EQ(result.status, 4) << result.err;
    EXPECT_TRUE(says(result, call + " failed: MPI_ERR_OTHER")) << result.err;
  }
}

TEST(Mpi, RanksAgreeOnAnInstructionSetEvenAfterTheyHaveComputed) {
  const Words best = {"tests/mpi/ranks", "product"};
  const Words oldest = Words{"env", "REEL_ISA=baseline"} + best;
  const std::string expected = run_command(mpirun(1, oldest)).out;
  const CommandResult mixed = run_command(mpirun(1, best + Words{":", "-n", "1"} + oldest));
  EXPECT_EQ(mixed.status, 0) << mixed.err;
  EXPECT_EQ(mixed.out, expected + expected);
}

TEST(Mpi, TheExampleLearnsTheSameOnAnyNumberOfRanks) {
  const auto loss_on = [](int ranks) {
    const CommandResult result = run_command(mpirun(ranks, {"examples/data_parallel"}));
    EXPECT_EQ(result.status, 0) << result.err;
    return std::stod(result.out.substr(result.out.rfind(' ')));
  };
  EXPECT_NEAR(loss_on(2), loss_on(1), 1e-3);
}

class MpiTrain : public testing::Test {
 protected:
  void SetUp() override { write_shop("shop.csv", 400); }

  // Of 320 rows, the last batch has one.
  static Words flags(const std::string& out, const std::string& epochs = "3") {
    return {"--data",    "shop.csv", "--target", "kind", "--batch", "29",
            "--dropout", "0",        "--epochs", epochs, "--out",   out};
  }

  static Words on(int ranks, const Words& words) {
    return mpirun(ranks, Words{"tools/reel_mpi", "train"} + words);
  }

  static TensorMap weights(const std::string& out) {
    return load_tensors(temp_path(out) / "model.safetensors");
  }
};

TEST_F(MpiTrain, TwoRanksFollowOneProcess) {
  const nlohmann::json alone = train(flags("alone"));
  const CommandResult result = run_command(on(2, flags("pair")));
  ASSERT_EQ(result.status, 0) << result.err;
  EXPECT_TRUE(says(result, "the weights are identical on the 2 ranks")) << result.err;
  const nlohmann::json pair = nlohmann::json::parse(result.out);
  for (const auto& [name, score] : alone.items())
    EXPECT_NEAR(pair.at(name).get<double>(), score.get<double>(), 1e-4) << name;
  EXPECT_TRUE(matches(weights("pair"), weights("alone"), 1e-3));
}

TEST_F(MpiTrain, AKilledRankStopsTheJobAndAnotherNumberOfRanksResumesIt) {
  // Each rank leaves its process's number in a file, and then becomes the program.
  const Words noted = {"sh",
                       "-c",
                       R"(echo $$ >"$HOME/rank$OMPI_COMM_WORLD_RANK"; exec "$@")",
                       "sh",
                       "tools/reel_mpi",
                       "train"};
  const Command job(
      mpirun(2, noted + flags("run", "1000000") + Words{"--checkpoint-seconds", "0"}));
  for (int i = 0; i < 60'000 && !fs::exists(temp_path("run/checkpoint.safetensors")); ++i)
    std::this_thread::sleep_for(1ms);
  kill(std::stoi(file_text("rank1")), SIGKILL);
  EXPECT_NE(job.wait().status, 0);

  const int steps =
      load_tensors(temp_path("run/checkpoint.safetensors")).at("optimizer.0.step").item<int>();
  const std::string epochs = std::to_string(steps / 12 + 2);
  const CommandResult result = run_command(on(3, flags("run", epochs) + Words{"--resume"}));
  ASSERT_EQ(result.status, 0) << result.err;
  const nlohmann::json resumed = nlohmann::json::parse(result.out);
  EXPECT_EQ(resumed["resumed_from_step"], steps);
  EXPECT_NEAR(resumed["test_loss"].get<double>(),
              train(flags("alone", epochs))["test_loss"].get<double>(), 1e-3);
}

TEST_F(MpiTrain, RanksTrainOnVulkan) {
  const CommandResult result = run_command(on(2, flags("pair", "1") + Words{"--device", "vulkan"}));
  ASSERT_EQ(result.status, 0) << result.err;
  train(flags("alone", "1"));
  EXPECT_TRUE(matches(weights("pair"), weights("alone"), 1e-3));
}

TEST_F(MpiTrain, RanksWhoseWeightsDifferFailAndSaveNoModel) {
  // The two devices round differently.
  const Words second = {":", "-n", "1", "tools/reel_mpi", "train", "--device", "vulkan"};
  const CommandResult result = run_command(on(1, flags("pair", "1") + second + flags("pair", "1")));
  EXPECT_EQ(result.status, 1);
  EXPECT_EQ(result.out, "");
  EXPECT_TRUE(says(result, "the weights differ between the 2 ranks")) << result.err;
  EXPECT_FALSE(fs::exists(temp_path("pair/model.json")));
}

TEST_F(MpiTrain, MistakesEndTheJobWithTheirCause) {
  const CommandResult unknown = run_command(on(2, {"--nonsense"}));
  EXPECT_EQ(unknown.status, 2);
  EXPECT_EQ(unknown.err.find("(see reel --help)"), unknown.err.rfind("(see reel --help)"));
  EXPECT_TRUE(says(unknown, "--nonsense")) << unknown.err;

  train(flags("taken", "1"));
  const CommandResult taken = run_command(on(2, flags("taken")));
  EXPECT_EQ(taken.status, 1);
  EXPECT_TRUE(says(taken, "--overwrite")) << taken.err;
}

}  // namespace
}  // namespace reel
