#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

// Gives each client a thread, and bounds the time and the memory that clients can hold. Where room
// runs out, the slowest client loses its connection, so that it holds up no other.
namespace reel::cli {

class Connections;

// One client's socket. Only its own thread may call these.
class Connection {
 public:
  Connection(Connections& all, int socket) : all_(all), socket_(socket) {}

  // Waits for the first byte of a request. It is false if none will come, or the server is ending.
  bool await_request();

  // As the system's calls, but they also fail once the request or its answer has taken too long.
  ssize_t read(char* bytes, std::size_t most);
  ssize_t write(const char* bytes, std::size_t count);
  bool has_unread() const { return next_ < end_; }
  int socket() const { return socket_; }

  // Sets how many more bytes of this request may be read.
  void allow(std::size_t bytes) { allowance_ = bytes; }

  // Starts the time that the client has to read its answer.
  void begin_answer();

  // Claims memory until the answer has been sent. Throws a Refusal if there is no room.
  void reserve(std::size_t bytes);

  // Discards what the client is still sending, for a moment. To close at once would reset the
  // connection, and the client might never see its answer.
  void linger();

 private:
  friend class Connections;
  using Clock = std::chrono::steady_clock;
  enum class Phase : std::uint8_t { kIdle, kReading, kWriting };

  void begin(Phase phase, Clock::duration limit);
  bool wait_for_client(short event);
  bool fill();

  Connections& all_;
  const int socket_;
  std::array<char, 16 << 10> buffer_;
  std::size_t next_ = 0;
  std::size_t end_ = 0;
  std::size_t allowance_ = 0;
  std::size_t wanted_ = 0;  // All that this request has reserved.
  Clock::time_point deadline_;
  std::thread thread_;

  // Other threads read these, to choose a connection to drop.
  std::atomic<Phase> phase_ = Phase::kIdle;
  std::atomic<Clock::time_point> phase_start_ = Clock::now();
  std::atomic<bool> is_waiting_ = false;  // For its client.
  // These two are guarded by the mutex of `all_`.
  std::size_t held_ = 0;
  bool is_dropped_ = false;
};

class Connections {
 public:
  // `budget` is for all large bodies and answers together.
  explicit Connections(std::size_t budget) : room_(budget) {}
  // Closes idle connections, and waits for the answers to the requests that have begun.
  ~Connections();
  Connections(const Connections&) = delete;
  Connections& operator=(const Connections&) = delete;

  // Calls `talk` on a new thread, and then closes the socket. If there is no room it returns false,
  // and the socket is still the caller's.
  bool start(int socket, const std::function<void(Connection&)>& talk);

 private:
  friend class Connection;

  // Drops the connection that `qualifies` and has waited for its client longest, if there is one.
  bool drop_slowest(const std::function<bool(const Connection&)>& qualifies);
  void drop(Connection& connection);
  void release(Connection& connection);
  void join_ended();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Connection> open_;
  std::list<Connection> ended_;
  std::size_t room_;
  std::atomic<bool> is_ending_ = false;
};

}  // namespace reel::cli
