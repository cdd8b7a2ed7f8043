#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "reel/core/base/fail.h"

// What the HTTP server and the models behind it know of each other.
namespace reel::cli {

inline constexpr int kTooLarge = 413;
inline constexpr int kBusy = 503;

// Ends a request with this HTTP status. A reel::Error that blames the input ends one with 400.
struct Refusal : std::runtime_error {
  template <typename... Parts>
  explicit Refusal(int code, const Parts&... cause)
      : std::runtime_error(internal::to_text(cause...)), status(code) {}

  int status;
};

// Claims memory for an answer of about so many bytes until it has been sent, or throws a Refusal.
using Reserve = std::function<void(std::size_t bytes)>;

struct Route {
  bool takes_body;  // Whether its method is POST, and not GET.
  // Gives JSON. Many threads call it at once.
  std::function<std::string(std::string_view body, const Reserve& reserve)> answer;
};

// By path.
using Routes = std::map<std::string, Route>;

inline Route fixed_route(std::string json) {
  return {false, [json = std::move(json)](std::string_view, const Reserve&) { return json; }};
}

}  // namespace reel::cli
