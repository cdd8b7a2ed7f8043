// `bazelw` in a copy of the workspace, with a stand-in for micromamba that a loopback server
// offers.

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <regex>
#include <thread>

#include "tests/support.h"

namespace reel {
namespace {

namespace fs = std::filesystem;

// Logs its call, and installs a `bazel-real` that prints its arguments. It dies midway if asked to.
constexpr const char* kMicromamba = R"(#!/bin/bash
echo call >> "$HOME/installs"
while [[ $1 != --prefix ]]; do shift; done
[[ -e $2 ]] && exit 9
mkdir -p "$2/bin"
[[ -e $HOME/interrupt ]] && exit 1
printf '#!/bin/bash\nprintf "<%%s>" "${@:3}"\n' > "$2/bin/bazel-real"
chmod +x "$2/bin/bazel-real"
)";

// Answers every request with one body.
class Server {
 public:
  explicit Server(const std::string& body) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    EXPECT_EQ(bind(socket_, reinterpret_cast<sockaddr*>(&address), size), 0);
    listen(socket_, 1);
    getsockname(socket_, reinterpret_cast<sockaddr*>(&address), &size);
    url_ = "http://127.0.0.1:" + std::to_string(ntohs(address.sin_port)) + "/micromamba";
    thread_ = std::thread([this, reply = "HTTP/1.0 200 OK\r\n\r\n" + body] {
      for (int client = 0; (client = accept(socket_, nullptr, nullptr)) >= 0; close(client)) {
        std::array<char, 4096> request{};
        EXPECT_GT(read(client, request.data(), request.size()), 0);
        EXPECT_EQ(write(client, reply.data(), reply.size()), reply.size());
      }
    });
  }
  ~Server() {
    shutdown(socket_, SHUT_RDWR);
    thread_.join();
    close(socket_);
  }
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  const std::string& url() const { return url_; }

 private:
  int socket_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  std::string url_;
  std::thread thread_;
};

class Bazelw : public testing::Test {
 protected:
  void SetUp() override {
    // A PATH with the basic tools alone, so that no real micromamba is found.
    fs::create_directories(temp_path("bin"));
    const char* link_tools = R"sh(
      for tool in bash chmod curl cut dirname flock mkdir mv readlink realpath rm sha256sum touch; do
        ln -s "$(type -P $tool)" "$0"
      done)sh";
    run_command({"bash", "-c", link_tools, temp_path("bin")});

    const std::string checksum =
        run_command({"sha256sum", write_text("stand-in", kMicromamba)}).out.substr(0, 64);
    fs::create_directories(temp_path("a repo/tools"));
    install("a repo/bazelw", read_text("bazelw"));
    install("a repo/tools/install_environment",
            std::regex_replace(read_text("tools/install_environment"), std::regex("[0-9a-f]{64}"),
                               checksum));
    write_text("a repo/environment.yml", "first");
  }

  static void install(const std::string& name, const std::string& script) {
    fs::permissions(write_text(name, script), fs::perms::owner_all);
  }

  static CommandResult bazelw(const Server& server) {
    return run_command({"env", "-i", "PATH=" + temp_path("bin").string(),
                        "HOME=" + temp_path("").string(), "REEL_MICROMAMBA_URL=" + server.url(),
                        temp_path("a repo/bazelw"), "run", "two words"});
  }

  static std::ptrdiff_t installs() {
    return std::ranges::count(read_text(temp_path("installs")), '\n');
  }

  const Server server_{kMicromamba};
};

TEST_F(Bazelw, DownloadsAndInstallsOnceThenRunsBazel) {
  for (int run = 0; run < 2; ++run) {
    const CommandResult result = bazelw(server_);
    EXPECT_EQ(result.out, "<run><two words>") << result.err;
    EXPECT_EQ(result.err.empty(), run > 0);
  }
  EXPECT_EQ(installs(), 1);
}

TEST_F(Bazelw, KeepsWhatItCompilesUnderHome) {
  bazelw(server_);
  const fs::path cache = fs::canonical(temp_path(".cache/reel"));
  const std::string rc = run_command({"sh", "-c", R"(cat "$0"/env-*/cache.bazelrc)", cache}).out;
  EXPECT_TRUE(rc.starts_with("build --disk_cache=\"" + cache.string() + "/actions\"")) << rc;
}

TEST_F(Bazelw, RefusesADownloadWithTheWrongChecksum) {
  const CommandResult result = bazelw(Server(kMicromamba + std::string("# tampered")));
  EXPECT_EQ(result.status, 1);
  EXPECT_NE(result.err.find("checksum"), std::string::npos) << result.err;
  EXPECT_EQ(installs(), 0);
  EXPECT_EQ(bazelw(server_).status, 0);
}

TEST_F(Bazelw, PrefersMicromambaFromPath) {
  install("bin/micromamba", kMicromamba);
  EXPECT_EQ(bazelw(Server("unusable")).status, 0);
}

TEST_F(Bazelw, RedoesAnInterruptedInstall) {
  write_text("interrupt", "");
  EXPECT_EQ(bazelw(server_).status, 1);
  fs::remove(temp_path("interrupt"));
  EXPECT_EQ(bazelw(server_).status, 0);
  EXPECT_EQ(installs(), 2);
}

TEST_F(Bazelw, PicksUpAChangedEnvironment) {
  bazelw(server_);
  write_text("a repo/environment.yml", "second");
  EXPECT_EQ(bazelw(server_).status, 0);
  EXPECT_EQ(installs(), 2);
}

}  // namespace
}  // namespace reel
