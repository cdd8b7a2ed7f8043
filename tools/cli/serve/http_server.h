#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>

#include "reel/tools/cli/serve/route.h"

namespace reel::cli {

struct HttpOptions {
  std::string host;
  int port = 0;  // 0 picks a free one.
  std::size_t max_body = 0;
  std::string token = {};            // If there is one, each request must bear it.
  std::function<void()> on_failure;  // Is called if the system will accept no more connections.
};

// Whether `host` is "localhost" or a loopback address.
bool is_loopback(const std::string& host);

// Answers requests, on threads of its own, for as long as it lives. Those that have begun by its
// end still get their answers.
class HttpServer {
 public:
  // Throws if it cannot listen there.
  HttpServer(const HttpOptions& options, Routes routes);
  ~HttpServer();
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;

  std::string url() const;

 private:
  class Server;
  std::unique_ptr<Server> server_;
};

}  // namespace reel::cli
