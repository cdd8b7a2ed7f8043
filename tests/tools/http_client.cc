#include "tests/tools/http_client.h"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <stdexcept>

namespace reel {

HttpClient::HttpClient(int port) : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  const timeval limit{.tv_sec = 20};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
    setsockopt(socket_, SOL_SOCKET, option, &limit, sizeof limit);
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  if (connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) return;
  close(socket_);
  throw std::runtime_error("cannot connect to port " + std::to_string(port));
}

HttpClient::~HttpClient() { close(socket_); }

void HttpClient::send(const std::string& bytes) const {
  ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
}

bool HttpClient::read_more() {
  std::array<char, 16384> bytes;
  const ssize_t count = recv(socket_, bytes.data(), bytes.size(), 0);
  if (count > 0) unread_.append(bytes.data(), count);
  return count > 0;
}

HttpAnswer HttpClient::receive() {
  while (unread_.find("\r\n\r\n") == std::string::npos) {
    if (!read_more()) return {};
  }
  const std::size_t start = unread_.find("\r\n\r\n") + 4;
  const std::size_t field = unread_.find("Content-Length: ");
  const std::size_t length = field < start ? std::stoul(unread_.substr(field + 16, 20)) : 0;
  while (unread_.size() < start + length) {
    if (!read_more()) return {};
  }
  HttpAnswer answer{std::stoi(unread_.substr(9, 3)), unread_.substr(start, length)};
  unread_.erase(0, start + length);
  return answer;
}

HttpAnswer HttpClient::ask(const std::string& path, const std::string& body,
                           const std::string& headers) {
  const std::string length = "Content-Length: " + std::to_string(body.size()) + "\r\n";
  send((body.empty() ? "GET " : "POST ") + path + " HTTP/1.1\r\n" + headers +
       (body.empty() ? "" : length) + "\r\n" + body);
  return receive();
}

}  // namespace reel
