#include <iostream>
#include <regex>

#include "tests/support.h"

namespace reel {
namespace {

namespace fs = std::filesystem;

// What a link calls each heading of a page.
std::vector<std::string> anchors_of(const fs::path& page) {
  std::vector<std::string> anchors;
  std::istringstream lines(read_text(page));
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with('#')) continue;
    std::string& anchor = anchors.emplace_back();
    for (const unsigned char c : line.substr(line.find(' ') + 1)) {
      if (std::isalnum(c) != 0 || c == '_') anchor += static_cast<char>(std::tolower(c));
      if (c == ' ' || c == '-') anchor += '-';
    }
  }
  return anchors;
}

TEST(Docs, EveryLinkLeadsSomewhere) {
  std::vector<fs::path> pages = {"README.md", "CHANGELOG.md"};
  for (const fs::directory_entry& entry : fs::directory_iterator("docs")) {
    const fs::path& page = entry.path();
    if (page.extension() != ".md") continue;
    pages.push_back(page);
    EXPECT_NE(read_text("README.md").find(page.string()), std::string::npos) << page;
  }
  const std::regex link(R"(\]\(([\w./]*)#?([\w-]*)\))");
  for (const fs::path& page : pages) {
    const std::string text = read_text(page);
    for (std::sregex_iterator match(text.begin(), text.end(), link), end; match != end; ++match) {
      SCOPED_TRACE(page.string() + " has " + match->str());
      const fs::path file = match->length(1) > 0 ? page.parent_path() / match->str(1) : page;
      ASSERT_TRUE(fs::exists(file));
      if (match->length(2) > 0) {
        EXPECT_EQ(std::ranges::count(anchors_of(file), match->str(2)), 1);
      }
    }
  }
}

TEST(Docs, WholeProgramsAreTheExamples) {
  for (const auto& [page, example] : {std::pair("README.md", "examples/first_program.cc"),
                                      std::pair("docs/extending.md", "examples/custom_op.cc"),
                                      std::pair("docs/parallel.md", "examples/data_parallel.cc")})
    EXPECT_NE(read_text(page).find(read_text(example)), std::string::npos) << page;
}

TEST(Docs, TheTutorialDoesWhatItSays) {
  const fs::path before = fs::current_path();
  fs::current_path(temp_path(""));
#include "tests/docs/steps.inc"
  fs::current_path(before);
  EXPECT_EQ(largest, 1.5);
  EXPECT_NEAR(slope.value().item<float>(), 3, 1e-4);
  EXPECT_NEAR(offset.value().item<float>(), 1, 1e-4);
  EXPECT_GT(score, 0.97);
  EXPECT_EQ(answers.to_vector<int>(), (std::vector{1, 0}));
}

}  // namespace
}  // namespace reel
