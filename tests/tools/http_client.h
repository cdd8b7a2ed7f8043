#pragma once

#include <string>

namespace reel {

struct HttpAnswer {
  int status = 0;  // 0 if the connection ended first.
  std::string body;
};

// One connection to a port of 127.0.0.1. No call waits for more than 20 seconds.
class HttpClient {
 public:
  explicit HttpClient(int port);
  ~HttpClient();
  HttpClient(const HttpClient&) = delete;
  HttpClient& operator=(const HttpClient&) = delete;

  // Any bytes at all, and the next answer.
  void send(const std::string& bytes) const;
  HttpAnswer receive();

  // A GET if `body` is empty, and otherwise a POST. Each of `headers` ends with its line.
  HttpAnswer ask(const std::string& path, const std::string& body = "",
                 const std::string& headers = "Host: localhost\r\n");

 private:
  bool read_more();

  int socket_;
  std::string unread_;
};

}  // namespace reel
