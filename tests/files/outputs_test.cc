// What the commands may replace, and what they leave when they are killed or run out of memory.

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "reel/tools/cli/command.h"
#include "tests/files/stand_ins.h"
#include "tests/tools/command.h"

namespace reel {
namespace {

namespace fs = std::filesystem;

class Outputs : public testing::Test {
 protected:
  Outputs() { write_shop("shop.csv", 60); }

  static Words kinds(const std::string& out) {
    return {"--data", "shop.csv", "--target", "kind",  "--epochs",
            "1",      "--width",  "9",        "--out", out};
  }

  // Runs `reel` with `arguments` as "$@" of a shell's `script`, in the test's folder.
  static CommandResult in_shell(const std::string& script, const Words& arguments) {
    return run_command(Words{"sh", "-c", script, temp_path("")} + reel_command(arguments));
  }

  static void make_read_only(const std::string& name) {
    fs::permissions(temp_path(name), fs::perms::owner_read);
  }
};

class Overwriting : public Outputs {
 protected:
  // The two runs differ in every file, the encoding included, and have weights of the same shapes.
  Overwriting() {
    write_shop("other.csv", 60, /*seed=*/1);
    for (const char* folder : {"old", "new"}) {
      fs::create_directory(temp_path(folder));
      write_text(std::string(folder) + "/notes.txt", "mine");
    }
    train(kinds("old") + Words{"--profile"});
    EXPECT_EQ(train_in("new", {}), 0);
  }

  // Trains the new run with `--out .`, in a child of this process, which has the stand-ins.
  static int train_in(const std::string& folder, const Words& flags, const StandIns& machine = {}) {
    return status_of_child([&] {
      fs::current_path(temp_path(folder));
      const int nowhere = open("/dev/null", O_WRONLY);
      for (const int output : {STDOUT_FILENO, STDERR_FILENO}) dup2(nowhere, output);
      Words words = Words{"reel", "train"} + kinds(".") + flags;
      std::ranges::replace(words, "shop.csv", "../other.csv");
      std::vector<char*> argv;
      for (std::string& word : words) argv.push_back(word.data());
      stand_ins = machine;
      return cli::run_command(static_cast<int>(argv.size()), argv.data(),
                              [] { return ProcessGroup(); });
    });
  }

  // Kills the new run at each rename and removal in turn, has `check` look at what is left, and
  // then repeats the command, which must leave the new run and nothing else.
  static void kill_at_every_change(StandIns machine,
                                   const std::function<void(const Files&)>& check) {
    const Files finished = files_in("new");
    for (int change = 0;; ++change) {
      SCOPED_TRACE(change);
      fs::remove_all(temp_path("run"));
      fs::copy(temp_path("old"), temp_path("run"));
      machine.changes_until_kill = change;
      const int status = train_in("run", {"--overwrite"}, machine);
      check(files_in("run"));
      if (status == 0) break;

      ASSERT_EQ(status, 128 + SIGKILL);
      machine.changes_until_kill = -1;
      const bool has_begun = fs::exists(temp_path("run/.reel-next/checkpoint.safetensors")) ||
                             files_in("run") != files_in("old");
      ASSERT_EQ(train_in("run", {has_begun ? "--resume" : "--overwrite"}, machine), 0);
      const Files files = files_in("run");
      EXPECT_TRUE(std::ranges::includes(files, finished));
      if (!machine.has_links) continue;
      EXPECT_EQ(std::distance(fs::directory_iterator(temp_path("run")), {}), finished.size());
      for (const auto& [name, text] : files) EXPECT_FALSE(fs::is_symlink(temp_path("run/" + name)));
    }
  }
};

TEST_F(Overwriting, AKillAtAnyMomentLeavesTheOldRunOrTheNew) {
  std::map<std::string, int> seen;
  kill_at_every_change({}, [&](const Files& files) {
    const std::string whole = files == files_in("old") ? "old" : "new";
    ASSERT_TRUE(files == files_in(whole));
    ++seen[whole];
    EXPECT_TRUE(matches(state(load_graph(temp_path("run/model.json"))),
                        load_tensors(temp_path(whole + "/model.safetensors"))));
  });
  EXPECT_GT(seen["old"], 1);
  EXPECT_GT(seen["new"], 1);
}

TEST_F(Overwriting, WithoutLinksTheRunsAreNeverMixed) {
  kill_at_every_change({.has_unnamed_files = false, .has_links = false}, [](const Files& files) {
    EXPECT_TRUE(std::ranges::includes(files_in("old"), files) ||
                std::ranges::includes(files_in("new"), files));
    EXPECT_TRUE(!files.contains("model.json") || files.contains("encoding.json"));
  });
}

TEST_F(Overwriting, KeepsPermissionsAndTheWeightsOfACopiedGraph) {
  const fs::perms own = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(temp_path("old/model.safetensors"), own);
  fs::copy(temp_path("old/model.json"), temp_path("old/best.json"));
  const TensorMap best = load_tensors(temp_path("old/model.safetensors"));
  write_text("old/metrics.jsonl.backup.tmp", "mine");
  ASSERT_EQ(train_in("old", {"--overwrite"}), 0);
  EXPECT_EQ(fs::status(temp_path("old/model.safetensors")).permissions(), own);
  EXPECT_TRUE(matches(state(load_graph(temp_path("old/best.json"))), best));
  EXPECT_EQ(file_text("old/metrics.jsonl.backup.tmp"), "mine");
}

TEST_F(Outputs, TrainReplacesNoFileThatReelDidNotWrite) {
  train(kinds("run") + Words{"--profile"});
  const Files earlier = files_in("run");
  save_tensors({{"mine", ones({3})}}, temp_path("tensors"));
  const Words again = Words{"train", "--overwrite", "--profile"} + kinds("run");
  for (const auto& [name, mine] : Files{{"model.json", R"({"class_name": "Sequential"})"},
                                        {"step.json", "{}"},
                                        {"encoding.json", R"({"version": 1})"},
                                        {"report.html", "<!doctype html>\n<title>Mine</title>"},
                                        {"metrics.jsonl", R"({"epoch": 1, "loss": 2})"},
                                        {"trace.json", R"({"traceEvents":[]})"},
                                        {"model.safetensors", file_text("tensors")},
                                        {"checkpoint.safetensors", file_text("tensors")}}) {
    write_text("run/" + name, mine);
    expect_refusal(again, name + ": Reel did not write it");
    EXPECT_EQ(file_text("run/" + name), mine);
    write_text("run/" + name, earlier.at(name));
  }

  write_text("run/trace.json", "mine");
  expect_refusal(Words{"train", "--resume", "--profile"} + kinds("run"),
                 "trace.json: Reel did not");
  train(kinds("run") + Words{"--overwrite"});
  EXPECT_EQ(file_text("run/trace.json"), "mine");
}

TEST_F(Outputs, TrainReplacesNoInputNoLinkAndNoReadOnlyFile) {
  fs::create_directory(temp_path("data"));
  fs::create_hard_link(temp_path("shop.csv"), temp_path("data/metrics.jsonl"));
  expect_refusal(Words{"train", "--overwrite"} + kinds("data"), "would replace this input");

  train(kinds("run"));
  const Files earlier = files_in("run");
  fs::rename(temp_path("run/report.html"), temp_path("report.html"));
  fs::create_symlink("../report.html", temp_path("run/report.html"));
  expect_refusal(Words{"train", "--overwrite"} + kinds("run"), "report.html: it is a link");
  make_read_only("run/checkpoint.safetensors");
  for (const char* flag : {"--overwrite", "--resume"})
    expect_refusal(Words{"train", flag} + kinds("run"), "read-only");
  EXPECT_TRUE(files_in("run") == earlier);
}

TEST_F(Outputs, PredictAppendsToARedirectedStreamAndSparesAReadOnlyFile) {
  train(kinds("run"));
  const Words flags = {"run", "--data", "shop.csv"};
  const std::string answers = predict(flags);
  write_text("log", "before\n");
  in_shell(R"("$@" --out /dev/stdout >>"$0/log"; "$@" --out /dev/fd/3 3>>"$0/log")",
           Words{"predict"} + flags);
  EXPECT_EQ(file_text("log"), "before\n" + answers + answers);

  make_read_only("log");
  expect_refusal(Words{"predict", "--out", "log"} + flags, "log: cannot write: it is read-only");
}

TEST_F(Outputs, GraphRunReplacesOnlyItsOwnOutputs) {
  const Variable weight(ones({100}));
  save_graph(trace([&](const Tensor& x) { return x * weight; }, {{"x", {100}}}, {"y"}),
             temp_path("g.json"));
  const Words run = {"graph", "run", "g.json", "--input", "x=x.npy", "--out", "."};
  for (const double x : {2.0, 3.0}) {
    save_npy(full({100}, x), temp_path("x.npy"));
    EXPECT_EQ(run_command(reel_command(run)).status, 0);
    EXPECT_TRUE(matches(load_npy(temp_path("y.npy")), full({100}, x)));
  }

  const std::string weights = nlohmann::json::parse(file_text("g.json"))["weights"]["file"];
  expect_refusal(run + Words{"--save", weights}, "would replace this input");
  write_text("kept.json", "mine");
  make_read_only("kept.json");
  expect_refusal(run + Words{"--save", "kept.json"}, "read-only");
  expect_refusal({"graph", "convert", "g.json", "kept.json"}, "read-only");
  save_npy(full({100}, 2.0), temp_path("y.npy"));
  expect_refusal(run, "y.npy: it is not listed as an output");
  EXPECT_TRUE(matches(load_npy(temp_path("y.npy")), full({100}, 2.0)));
}

// AddressSanitizer cannot start under a limit on memory.
#ifndef __SANITIZE_ADDRESS__
TEST_F(Outputs, RunningOutOfMemoryIsOneLineThatNamesTheFile) {
  std::string numbers = "0,";
  while (numbers.size() < 16 << 20) numbers += numbers;
  write_text("big.json", R"({"data": [)" + numbers + "0]}");
  for (const auto& [file, arguments] : std::vector<std::pair<std::string, Words>>{
           {"big.json", {"graph", "show", "big.json"}},
           {"big.json", {"graph", "convert", "big.json", "big.onnx"}},
           {"shop.csv", {"train", "--data", "shop.csv", "--target", "kind", "--width", "16384"}}}) {
    const CommandResult result = in_shell(R"(ulimit -d 100000; exec "$@")", arguments);
    EXPECT_EQ(result.status, 1);
    EXPECT_TRUE(result.err.starts_with("reel: " + file + ": ")) << result.err;
    EXPECT_NE(result.err.find("out of memory"), std::string::npos) << result.err;
    EXPECT_EQ(std::ranges::count(result.err, '\n'), 1) << result.err;
  }
}
#endif

}  // namespace
}  // namespace reel
