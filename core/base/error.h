#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace reel {

// What went wrong, for callers that react differently to different failures.
enum class ErrorKind : std::uint8_t {
  kShape,             // A shape or an axis does not suit the op.
  kNotBroadcastable,  // Two shapes cannot be broadcast together.
  kDTypeMismatch,     // Two dtypes differ, or the op is not defined for one.
  kInvalidArgument,   // Any other argument is out of range.
  kIndex,             // An element of an index tensor is out of range.
  kGradient,          // A gradient was asked for that does not exist.
  kTrace,             // A traced function did something that a graph cannot hold.
  kDevice,            // The device cannot do what was asked.
  kOutOfMemory,       // Host memory ran out.
  kFile,              // A file cannot be read or written, or its content is wrong.
  kCommunication,     // Another process of a group has ended, or does not answer.
  kNan,               // A NanCheck has found a NaN.
  kSingular,          // A matrix is singular, or is not positive definite.
};

// The one exception type that Reel throws.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  ErrorKind kind() const noexcept { return kind_; }

 private:
  ErrorKind kind_;
};

}  // namespace reel
