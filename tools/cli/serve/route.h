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

// Works out the JSON that answers a request, which may mean waiting for the model.
using Answer = std::function<std::string(const Reserve& reserve)>;

struct Route {
  bool takes_body;  // Whether its method is POST, and not GET.
  // Parses a body, and keeps only what the answer needs. Many threads call it at once.
  std::function<Answer(std::string_view body)> read;
};

// By path.
using Routes = std::map<std::string, Route>;

inline Route fixed_route(std::string json) {
  return {false, [json = std::move(json)](std::string_view /*body*/) -> Answer {
            return [&json](const Reserve& /*reserve*/) { return json; };
          }};
}

}  // namespace reel::cli
