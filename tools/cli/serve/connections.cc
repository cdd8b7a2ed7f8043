#include "reel/tools/cli/serve/connections.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <system_error>
#include <utility>

#include "reel/tools/cli/serve/route.h"

namespace reel::cli {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMostConnections = 512;
constexpr std::size_t kLongestHead = 32 << 10;  // A request's first line and its headers.
// A request that needs no more than this takes nothing from the budget, and so is never refused.
constexpr std::size_t kFreeBytes = 64 << 10;

constexpr auto kIdleLimit = 60s;
constexpr auto kTransferLimit = 30s;  // For a whole request, and again for its answer.
constexpr auto kSlowTransfer = 1s;    // One that has taken longer may lose its memory to another.
constexpr auto kLingering = 1s;
constexpr auto kLastChance = 2s;  // For a client to finish its transfer once the server is ending.

bool would_block() { return errno == EAGAIN || errno == EINTR; }

}  // namespace

void Connection::begin(Phase phase, Clock::duration limit) {
  const Clock::time_point now = Clock::now();
  phase_start_ = now;
  phase_ = phase;
  deadline_ = now + limit;
}

bool Connection::wait_for_client(short event) {
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline_ - Clock::now());
  if (left <= 0ms) return false;
  pollfd watched{socket_, event, 0};
  is_waiting_ = true;
  const int ready = poll(&watched, 1, static_cast<int>(left.count()));
  is_waiting_ = false;
  return ready != 0;
}

bool Connection::fill() {
  while (wait_for_client(POLLIN)) {
    const ssize_t count = recv(socket_, buffer_.data(), buffer_.size(), MSG_DONTWAIT);
    if (count < 0 && would_block()) continue;
    next_ = 0;
    end_ = std::max<ssize_t>(count, 0);
    return count > 0;
  }
  return false;
}

bool Connection::await_request() {
  if (std::exchange(wanted_, 0) > kFreeBytes) {
    const std::scoped_lock lock(all_.mutex_);
    all_.release(*this);
  }
  begin(Phase::kIdle, kIdleLimit);
  if (all_.is_ending_ || !(has_unread() || fill())) return false;
  begin(Phase::kReading, kTransferLimit);
  allow(kLongestHead);
  return true;
}

ssize_t Connection::read(char* bytes, std::size_t most) {
  if (allowance_ == 0 || !(has_unread() || fill())) return -1;
  const std::size_t count = std::min({most, end_ - next_, allowance_});
  std::memcpy(bytes, buffer_.data() + next_, count);
  next_ += count;
  allowance_ -= count;
  return static_cast<ssize_t>(count);
}

void Connection::begin_answer() { begin(Phase::kWriting, kTransferLimit); }

ssize_t Connection::write(const char* bytes, std::size_t count) {
  for (;;) {
    const ssize_t sent = send(socket_, bytes, count, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent >= 0 || !would_block()) return sent;
    if (!wait_for_client(POLLOUT)) return -1;
  }
}

void Connection::reserve(std::size_t bytes) {
  wanted_ += bytes;
  if (wanted_ <= kFreeBytes) return;
  const std::scoped_lock lock(all_.mutex_);
  const auto is_slow_holder = [](const Connection& other) {
    return other.held_ > 0 && Clock::now() - other.phase_start_.load() > kSlowTransfer;
  };
  while (wanted_ - held_ > all_.room_) {
    if (!all_.drop_slowest(is_slow_holder))
      throw Refusal(kBusy, "too many large requests are under way; try again");
  }
  all_.room_ -= wanted_ - held_;
  held_ = wanted_;
}

void Connection::linger() {
  shutdown(socket_, SHUT_WR);
  begin(Phase::kIdle, kLingering);
  while (fill()) {
  }
}

Connections::~Connections() {
  is_ending_ = true;
  std::unique_lock lock(mutex_);
  const auto end = Connection::Clock::now();
  // A connection that is working out its answer may come to wait for its client later.
  while (!open_.empty()) {
    for (Connection& each : open_) {
      const bool is_late =
          Connection::Clock::now() > std::max(end, each.phase_start_.load()) + kLastChance;
      if (each.is_waiting_ && (is_late || each.phase_ == Connection::Phase::kIdle)) drop(each);
    }
    changed_.wait_for(lock, 10ms);
  }
  join_ended();
}

bool Connections::start(int socket, const std::function<void(Connection&)>& talk) {
  const std::scoped_lock lock(mutex_);
  join_ended();
  const auto live = std::ranges::count(open_, false, &Connection::is_dropped_);
  if (std::cmp_greater_equal(live, kMostConnections) &&
      !drop_slowest([](const Connection&) { return true; }))
    return false;
  const auto connection = open_.emplace(open_.end(), *this, socket);
  try {
    connection->thread_ = std::thread([this, connection, talk] {
      talk(*connection);
      const std::scoped_lock ending(mutex_);
      release(*connection);
      close(connection->socket_);
      ended_.splice(ended_.end(), open_, connection);
      changed_.notify_all();
    });
  } catch (const std::system_error&) {
    open_.erase(connection);
    return false;
  }
  return true;
}

bool Connections::drop_slowest(const std::function<bool(const Connection&)>& qualifies) {
  Connection* slowest = nullptr;
  for (Connection& each : open_) {
    if (each.is_dropped_ || !each.is_waiting_ || !qualifies(each)) continue;
    if (slowest == nullptr || each.phase_start_.load() < slowest->phase_start_.load())
      slowest = &each;
  }
  if (slowest != nullptr) drop(*slowest);
  return slowest != nullptr;
}

// Its thread wakes, finds the socket ended, and frees what it holds.
void Connections::drop(Connection& connection) {
  shutdown(connection.socket_, SHUT_RDWR);
  connection.is_dropped_ = true;
  release(connection);
}

void Connections::release(Connection& connection) { room_ += std::exchange(connection.held_, 0); }

void Connections::join_ended() {
  for (Connection& each : ended_) each.thread_.join();
  ended_.clear();
}

}  // namespace reel::cli
