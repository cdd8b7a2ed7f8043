// The folder of compiled shaders and tuned choices.

#include "tests/support.h"

namespace reel {
namespace {

namespace fs = std::filesystem;

constexpr Device kGpu = Device::vulkan();

// The next test runs this one in other processes.
TEST(ShaderCache, Client) { EXPECT_TRUE(near(sum(exp(zeros({3}, DType::kF32, kGpu))), {3})); }

TEST(ShaderCache, SurvivesTwoProcessesDamageAndAReadOnlyFolder) {
  const fs::path folder = temp_path("shaders");
  const auto run_two = [](const fs::path& cache) {
    const CommandResult result = run_command(
        {"env", "REEL_SHADER_CACHE=" + cache.string(), "sh", "-c",
         R"(unset TEST_PREMATURE_EXIT_FILE XML_OUTPUT_FILE; "$0" "$1" & "$0" "$1" && wait $!)",
         fs::canonical("/proc/self/exe"), "--gtest_filter=ShaderCache.Client"});
    EXPECT_EQ(result.status, 0) << result.out << result.err;
  };
  const auto times = [&] {
    std::map<std::string, fs::file_time_type> all;
    for (const auto& file : fs::directory_iterator(folder))
      all[file.path().filename()] = file.last_write_time();
    return all;
  };
  run_two(folder);
  const auto first = times();
  ASSERT_GE(first.size(), 3);
  run_two(folder);
  EXPECT_TRUE(times() == first);

  std::size_t cut = 0;
  for (const auto& [name, time] : first) {
    std::string bytes = read_text(folder / name);
    bytes[bytes.size() / 2] ^= 1;
    write_text("shaders/" + name, bytes.substr(0, std::array{0UL, 100UL, bytes.size()}[cut++ % 3]));
  }
  const auto damaged = times();
  run_two(folder);
  for (const auto& [name, time] : times()) EXPECT_TRUE(time > damaged.at(name)) << name;
  run_two(write_text("not_a_folder", "") / "shaders");
}

TEST(ShaderCache, AnEmptyCacheHomeStandsForNone) {
  const CommandResult result = run_command(
      {"env", "-C", temp_path(""), "-u", "REEL_SHADER_CACHE", "-u", "TEST_PREMATURE_EXIT_FILE",
       "-u", "XML_OUTPUT_FILE", "XDG_CACHE_HOME=", "HOME=" + temp_path("home").string(),
       fs::canonical("/proc/self/exe"), "--gtest_filter=ShaderCache.Client"});
  EXPECT_EQ(result.status, 0) << result.out << result.err;
  EXPECT_TRUE(fs::exists(temp_path("home/.cache/reel/shaders")));
}

void run_client(const std::string& test, std::vector<std::string> settings) {
  settings.insert(settings.begin(),
                  {"env", "-u", "TEST_PREMATURE_EXIT_FILE", "-u", "XML_OUTPUT_FILE",
                   "REEL_SHADER_CACHE=" + temp_path("shaders").string()});
  settings.insert(settings.end(), {fs::canonical("/proc/self/exe"), "--gtest_filter=" + test});
  const CommandResult result = run_command(settings);
  EXPECT_EQ(result.status, 0) << result.out << result.err;
}

TEST(ShaderCache, LosesItsOldestFilesPastItsLimitAndNeverAUsersOwn) {
  run_client("ShaderCache.Client", {});
  const fs::path folder = temp_path("shaders");
  const fs::path shader = fs::directory_iterator(folder)->path();
  const auto long_ago = fs::last_write_time(shader) - std::chrono::hours(1000);
  const std::int64_t copies = (3 << 20) / fs::file_size(shader);
  for (std::int64_t i = 0; i < copies; ++i) {
    fs::copy_file(shader, folder / std::to_string(i));
    fs::last_write_time(folder / std::to_string(i), long_ago + std::chrono::minutes(i));
  }
  for (const char* name : {"shaders/cafe", "shaders/notes.txt"})
    fs::last_write_time(write_text(name, "a user's own"), long_ago);
  fs::remove(shader);

  run_client("ShaderCache.Client", {"REEL_SHADER_CACHE_MIB=1"});
  std::uintmax_t total = 0;
  for (const auto& file : fs::directory_iterator(folder)) total += file.file_size();
  EXPECT_LE(total, 1 << 20);
  EXPECT_FALSE(fs::exists(folder / "0"));
  for (const std::string& name :
       {std::to_string(copies - 1), std::string("cafe"), std::string("notes.txt")})
    EXPECT_TRUE(fs::exists(folder / name)) << name;
}

// The next test runs this one in other processes. Its sums are exact.
TEST(Tuning, Client) {
  const Tensor row = cast(arange(256, DType::kI32, kGpu), DType::kF32);
  const Tensor x = flip(contiguous(broadcast_to(row, {256, 256})), 0);
  EXPECT_TRUE(matches(matmul(x, x), x * (255 * 128)));
}

TEST(Tuning, AChoiceIsTimedOnceAndAgainIfItsFileIsDamaged) {
  const auto choices = [] {
    std::map<fs::path, fs::file_time_type> all;
    for (const auto& file : fs::directory_iterator(temp_path("shaders"))) {
      if (read_text(file.path()).substr(4).starts_with("tuning"))
        all[file.path()] = file.last_write_time();
    }
    return all;
  };
  run_client("Tuning.Client", {"REEL_VULKAN_TUNE=off"});
  EXPECT_TRUE(choices().empty());
  run_client("Tuning.Client", {"REEL_VULKAN_TUNE=same_bits"});
  const auto first = choices();
  ASSERT_EQ(first.size(), 1);
  run_client("Tuning.Client", {"REEL_VULKAN_TUNE=same_bits"});
  EXPECT_TRUE(choices() == first);

  const fs::path file = first.begin()->first;
  const std::string damaged = read_text(file) + "7";
  write_text("shaders/" + file.filename().string(), damaged);
  run_client("Tuning.Client", {"REEL_VULKAN_TUNE=same_bits"});
  EXPECT_NE(read_text(file), damaged);
  run_client("Tuning.Client", {"REEL_VULKAN_TUNE=any"});
}

}  // namespace
}  // namespace reel
