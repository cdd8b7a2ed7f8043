#include "tests/tools/command.h"

#include <absl/strings/str_format.h>

namespace reel {

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Words reel_command(const Words& arguments) {
  return Words{"env", "BUILD_WORKING_DIRECTORY=" + temp_path("").string(), "tools/reel"} +
         arguments;
}

nlohmann::json train(const Words& flags) {
  const CommandResult result = run_command(reel_command(Words{"train"} + flags));
  if (result.status != 0) throw std::runtime_error(result.err);
  return nlohmann::json::parse(result.out);
}

std::string predict(const Words& flags) {
  const CommandResult result = run_command(reel_command(Words{"predict"} + flags));
  EXPECT_EQ(result.status, 0) << result.err;
  return result.out;
}

void expect_refusal(const Words& arguments, const std::string& message) {
  const CommandResult result = run_command(reel_command(arguments));
  EXPECT_TRUE(result.status == 1 || result.status == 2) << result.status;
  EXPECT_EQ(result.out, "");
  const std::size_t line = result.err.find("reel: ");
  ASSERT_NE(result.err.find(message, line), std::string::npos) << result.err;
  EXPECT_EQ(result.err.find('\n', line), result.err.size() - 1) << result.err;
}

std::string file_text(const std::string& name) { return read_text(temp_path(name)); }

Files files_in(const std::string& folder) {
  Files files;
  for (const std::filesystem::path& file : std::filesystem::directory_iterator(temp_path(folder))) {
    const std::string name = file.filename();
    if (!name.starts_with('.') && std::filesystem::is_regular_file(file))
      files[name] = read_text(file);
  }
  return files;
}

void write_shop(const std::string& name, int rows, std::uint64_t seed) {
  const std::vector<double> draws = values(rand({rows}, Generator(seed)));
  std::string text = "id,size,colour,kind,price\n";
  for (int i = 0; i < rows; ++i) {
    const double size = i % 41 == 0 ? 50 : 100 * draws[i];
    const bool is_red = i % 3 == 0;
    const char* other = i % 20 == 1 ? "?" : "<i>blue";
    text += absl::StrFormat("%d,%s,%s,%s,%.2f\n", i, i % 41 == 0 ? "NA" : std::to_string(size),
                            is_red ? "red" : other, size > (is_red ? 30 : 60) ? "=big" : "<small>",
                            5000 + 10 * size + (is_red ? 300 : 0));
  }
  write_text(name, text);
}

}  // namespace reel
