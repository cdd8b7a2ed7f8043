#include "reel/tools/cli/serve/serve.h"

#include <semaphore.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <filesystem>
#include <iostream>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include "reel/core/base/files/file.h"
#include "reel/tools/cli/common/devices.h"
#include "reel/tools/cli/common/json_line.h"
#include "reel/tools/cli/serve/http_server.h"
#include "reel/tools/cli/serve/services.h"

namespace reel::cli {
namespace {

using namespace internal;

constexpr std::size_t kShortestToken = 16;
constexpr std::size_t kLongestToken = 1024;

std::string read_token(const std::string& path) {
  std::string token(2 * kLongestToken, '\0');
  token.resize(open_file(path).read(token.data(), std::ssize(token)).gcount());
  absl::StripAsciiWhitespace(&token);
  // The library decodes "%41" in a header as "A", after which it could never match.
  if (absl::StrContains(token, '%') || token.size() < kShortestToken ||
      token.size() > kLongestToken || !std::ranges::all_of(token, absl::ascii_isgraph)) {
    fail_file(path, "a token is one line of ", kShortestToken, " to ", kLongestToken,
              " ASCII characters, with no space, percent sign or byte-order mark");
  }
  return token;
}

// The first signal ends the wait, and a second the program.
class StopSignal {
 public:
  StopSignal() {
    sem_init(&arrived_, 0, 0);
    struct sigaction action = {};
    action.sa_handler = [](int /*signal*/) { raise(); };
    action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
    for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
  }

  static void raise() { sem_post(&arrived_); }
  static void wait() {
    while (sem_wait(&arrived_) != 0) {
    }
  }

 private:
  static inline sem_t arrived_;
};

}  // namespace

void serve(const ServeFlags& flags) {
  HttpOptions options{.host = flags.host, .port = flags.port, .max_body = flags.max_body};
  if (!flags.token_file.empty()) options.token = read_token(flags.token_file);
  if (options.token.empty() && !is_loopback(flags.host)) {
    fail(ErrorKind::kInvalidArgument, "other machines can reach --host ", flags.host,
         ", so it needs a --token-file");
  }
  const Device device = start_machine(flags.machine);
  Routes routes = (std::filesystem::is_directory(flags.model) ? routes_for_run : routes_for_graph)(
      flags.model, device, flags.max_queue);
  routes["/healthz"] = fixed_route(R"({"status": "ready"})");

  const StopSignal stop;
  std::atomic<bool> has_failed = false;
  options.on_failure = [&] {
    has_failed = true;
    StopSignal::raise();
  };
  const HttpServer server(options, std::move(routes));
  std::cout << JsonLine().add("url", json_string(server.url())).text() << '\n' << std::flush;
  StopSignal::wait();
  if (has_failed) fail_file(server.url(), "the system will accept no more connections");
}

}  // namespace reel::cli
