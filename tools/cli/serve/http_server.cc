// cpp-httplib reads and writes HTTP. Its pool of threads would let a few slow clients stop all the
// others, so each socket that it accepts goes to Connections instead.

#include "reel/tools/cli/serve/http_server.h"

#include <arpa/inet.h>

#include <condition_variable>
#include <mutex>
#include <thread>

#include <absl/cleanup/cleanup.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>

// NOLINTNEXTLINE(cppcoreguidelines-macro-usage): the library's own is 5.
#define CPPHTTPLIB_LISTEN_BACKLOG 1024
#include <httplib.h>

#include "reel/core/base/files/json.h"
#include "reel/tools/cli/serve/connections.h"

namespace reel::cli {
namespace {

using httplib::Request;
using httplib::Response;
using internal::to_text;

constexpr const char* kJson = "application/json";

// The memory for bodies and answers is so many times the longest body, and no less than this.
constexpr std::size_t kBodiesInMemory = 16;
constexpr std::size_t kLeastBudget = 64 << 20;

// Parsed JSON takes many times the memory of its text, so only a few large bodies are parsed at
// once.
constexpr std::size_t kLargeBody = 64 << 10;
constexpr int kLargeBodiesAtOnce = 2;

constexpr std::string_view kNoRoom =
    "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nContent-Length: 0\r\n\r\n";

// A Connection, as the library reads and writes it.
class Client final : public httplib::Stream {
 public:
  explicit Client(Connection& own) : connection(own) {}

  ssize_t read(char* bytes, std::size_t most) override { return connection.read(bytes, most); }
  ssize_t write(const char* bytes, std::size_t count) override {
    return connection.write(bytes, count);
  }
  bool is_readable() const override { return connection.has_unread(); }
  socket_t socket() const override { return connection.socket(); }
  // Reading and writing do their own waiting, and no route asks who the client is.
  bool wait_readable() const override { return true; }
  bool wait_writable() const override { return true; }
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  time_t duration() const override { return 0; }

  Connection& connection;
  bool was_refused = false;
};

// The library's handlers are not told whose request they have.
thread_local Client* this_client = nullptr;

struct RunAtOnce final : httplib::TaskQueue {
  bool enqueue(std::function<void()> task) override {
    task();
    return true;
  }
  void shutdown() override {}
};

// Lets only so many threads through at a time.
class Gate {
 public:
  void enter() {
    std::unique_lock lock(mutex_);
    opened_.wait(lock, [&] { return inside_ < kLargeBodiesAtOnce; });
    ++inside_;
  }
  void leave() {
    const std::scoped_lock lock(mutex_);
    --inside_;
    opened_.notify_one();
  }

 private:
  std::mutex mutex_;
  std::condition_variable opened_;
  int inside_ = 0;
};

// In a time that does not show where they differ.
bool is_same_secret(std::string_view given, std::string_view secret) {
  unsigned differences = given.size() == secret.size() ? 0 : 1;
  for (std::size_t i = 0; i < given.size(); ++i)
    differences |= given[i] ^ secret[i % secret.size()];
  return differences == 0;
}

// Empty unless the request has just one such header. The library's getter would stop at a "%00".
std::string only_header(const Request& request, const char* name) {
  return request.headers.count(name) == 1 ? request.headers.find(name)->second : "";
}

// "::1" for "[::1]:8000".
std::string without_port(std::string host) {
  const std::size_t last = host.find_last_not_of("0123456789");
  if (last != std::string::npos && host[last] == ':') host.resize(last);
  return host.starts_with('[') && host.ends_with(']') ? host.substr(1, host.size() - 2) : host;
}

void set_error(Response& response, int status, const std::string& cause) {
  response.status = status;
  response.set_content(R"({"error": )" + internal::json_text(cause) + '}', kJson);
  if (status == httplib::Unauthorized_401) response.set_header("WWW-Authenticate", "Bearer");
  if (status == kBusy) response.set_header("Retry-After", "1");
}

// Whether `work` ended without an error, which otherwise becomes the response.
bool succeeds(Response& response, const std::function<void()>& work) {
  try {
    work();
    return true;
  } catch (const Refusal& refusal) {
    set_error(response, refusal.status, refusal.what());
  } catch (const Error& error) {
    const int unless_memory = error.kind() == ErrorKind::kDevice ? httplib::InternalServerError_500
                                                                 : httplib::BadRequest_400;
    set_error(response, error.kind() == ErrorKind::kOutOfMemory ? kBusy : unless_memory,
              error.what());
  }
  return false;
}

}  // namespace

bool is_loopback(const std::string& host) {
  if (absl::StrContains(host, '\0')) return false;
  in_addr four{};
  in6_addr six{};
  if (inet_pton(AF_INET, host.c_str(), &four) == 1)
    return ntohl(four.s_addr) >> 24 == IN_LOOPBACKNET;
  if (inet_pton(AF_INET6, host.c_str(), &six) == 1) return IN6_IS_ADDR_LOOPBACK(&six);
  return absl::EqualsIgnoreCase(host, "localhost");
}

class HttpServer::Server final : httplib::Server {
 public:
  Server(HttpOptions options, Routes routes)
      : options_(std::move(options)),
        routes_(std::move(routes)),
        connections_(std::max(kBodiesInMemory * options_.max_body, kLeastBudget)) {
    add_handlers();
    bind();
    listener_ = std::jthread([this] {
      if (!listen_after_bind()) options_.on_failure();
    });
    wait_until_ready();
  }
  ~Server() override { stop(); }
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  std::string url() const {
    const std::string& host = options_.host;
    return to_text("http://", absl::StrContains(host, ':') ? '[' + host + ']' : host, ':',
                   options_.port);
  }

 private:
  void bind() {
    // The library's default would let a second server share the port, and take half the requests.
    set_socket_options(
        [](socket_t socket) { httplib::set_socket_opt(socket, SOL_SOCKET, SO_REUSEADDR, 1); });
    set_tcp_nodelay(true);
    new_task_queue = [] { return new RunAtOnce; };
    errno = 0;
    const int port = options_.port == 0
                         ? bind_to_any_port(options_.host)
                         : (bind_to_port(options_.host, options_.port) ? options_.port : -1);
    if (port < 0) {
      internal::fail(ErrorKind::kInvalidArgument, "cannot listen on ", url(), ": ",
                     errno == EADDRINUSE || errno == EADDRNOTAVAIL || errno == EACCES
                         ? std::generic_category().message(errno)
                         : "there is no such address");
    }
    options_.port = port;
  }

  void add_handlers() {
    set_payload_max_length(std::numeric_limits<std::size_t>::max());
    // These only set the Keep-Alive header. Connections has the limits.
    set_keep_alive_timeout(60);
    set_keep_alive_max_count(std::numeric_limits<int>::max());
    const auto is_admitted = [this](const Request& request, Response& response) {
      return succeeds(response, [&] { admit(request); });
    };
    set_expect_100_continue_handler([=](const Request& request, Response& response) {
      return is_admitted(request, response) ? int{httplib::Continue_100} : response.status;
    });
    set_pre_routing_handler([=](const Request& request, Response& response) {
      return is_admitted(request, response) ? HandlerResponse::Unhandled : HandlerResponse::Handled;
    });
    set_error_handler([](const Request& /*request*/, Response& response) {
      this_client->was_refused = true;
      this_client->connection.allow(0);
      if (response.body.empty())
        set_error(response, response.status, httplib::status_message(response.status));
    });
    set_post_routing_handler([](const Request& /*request*/, Response& /*response*/) {
      this_client->connection.begin_answer();
    });
    for (const auto& named : routes_) {
      const Route& route = named.second;
      if (!route.takes_body) {
        Get(named.first, [&route](const Request& /*request*/, Response& response) {
          respond(route.read(""), response);
        });
        continue;
      }
      Post(named.first, [this, &route](const Request& /*request*/, Response& response,
                                       const httplib::ContentReader& reader) {
        succeeds(response, [&] {
          const Answer answer = parse(route, read_body(reader));
          respond(answer, response);
        });
      });
    }
  }

  // Throws a Refusal for all that the headers alone can show.
  void admit(const Request& request) const {
    // A web page can reach a loopback address through a name of its own that resolves to one.
    if (is_loopback(options_.host) && !is_loopback(without_port(only_header(request, "Host"))))
      throw Refusal(httplib::Forbidden_403, "the Host must be localhost or a loopback address");
    constexpr std::string_view kScheme = "Bearer ";
    const std::string given = only_header(request, "Authorization");
    if (!options_.token.empty() && !(absl::StartsWithIgnoreCase(given, kScheme) &&
                                     is_same_secret(given.substr(kScheme.size()), options_.token)))
      throw Refusal(httplib::Unauthorized_401, "it needs the header Authorization: Bearer TOKEN");

    const auto route = routes_.find(request.path);
    if (route == routes_.end()) {
      const auto path_of = [](std::string* text, const auto& each) { *text += each.first; };
      throw Refusal(httplib::NotFound_404, "the routes are ",
                    absl::StrJoin(routes_, ", ", path_of));
    }
    const bool takes_body = route->second.takes_body;
    if (takes_body ? request.method != "POST" : request.method != "GET" && request.method != "HEAD")
      throw Refusal(httplib::MethodNotAllowed_405, "use ", takes_body ? "POST" : "GET");
    const std::size_t length = request.get_header_value_u64("Content-Length");
    if (length > options_.max_body) throw too_long();
    // The library would read such a body itself, and outside the budget.
    if (!takes_body && (length > 0 || request.has_header("Transfer-Encoding")))
      throw Refusal(httplib::BadRequest_400, "a GET has no body");
    if (takes_body && !request.has_header("Content-Length") &&
        !request.has_header("Transfer-Encoding"))
      throw Refusal(httplib::LengthRequired_411, "it needs a body of JSON, with a Content-Length");
    if (request.is_multipart_form_data() || request.has_header("Content-Encoding"))
      throw Refusal(httplib::UnsupportedMediaType_415, "the body must be plain JSON");
  }

  Refusal too_long() const {
    return Refusal(kTooLarge, "a body may have ", options_.max_body, " bytes (--max-body)");
  }

  std::string read_body(const httplib::ContentReader& reader) const {
    std::string body;
    const bool is_whole = reader([&](const char* bytes, std::size_t count) {
      if (body.size() + count > options_.max_body) throw too_long();
      this_client->connection.reserve(count);
      body.append(bytes, count);
      return true;
    });
    if (!is_whole)
      throw Refusal(httplib::BadRequest_400, "the body is cut short, or came too slowly");
    return body;
  }

  Answer parse(const Route& route, const std::string& body) {
    if (body.size() <= kLargeBody) return route.read(body);
    large_bodies_.enter();
    const absl::Cleanup leave = [&] { large_bodies_.leave(); };
    return route.read(body);
  }

  static void respond(const Answer& answer, Response& response) {
    response.set_content(answer([](std::size_t bytes) { this_client->connection.reserve(bytes); }),
                         kJson);
  }

  bool process_and_close_socket(socket_t socket) override {
    if (connections_.start(socket, [this](Connection& connection) { talk(connection); }))
      return true;
    send(socket, kNoRoom.data(), kNoRoom.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    close(socket);
    return false;
  }

  void talk(Connection& connection) {
    Client client(connection);
    this_client = &client;
    const auto after_headers = [&](Request& request) {
      request.ranges.clear();
      // A body that comes in chunks has their lengths too.
      connection.allow(2 * options_.max_body + kLargeBody);
    };
    for (bool is_last = false; !is_last && !client.was_refused && connection.await_request();) {
      if (!process_request(client, "", 0, "", 0, /*close_connection=*/false, is_last,
                           after_headers))
        break;
    }
    if (client.was_refused) connection.linger();
    this_client = nullptr;
  }

  HttpOptions options_;
  const Routes routes_;
  Gate large_bodies_;
  Connections connections_;
  std::jthread listener_;  // Last, so that it ends before the connections are waited for.
};

HttpServer::HttpServer(const HttpOptions& options, Routes routes)
    : server_(std::make_unique<Server>(options, std::move(routes))) {}

HttpServer::~HttpServer() = default;

std::string HttpServer::url() const { return server_->url(); }

}  // namespace reel::cli
