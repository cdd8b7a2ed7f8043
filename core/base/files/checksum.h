#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace reel::internal {

// The CRC-32 of bytes that may come in pieces.
class Checksum {
 public:
  explicit Checksum(std::string_view bytes = {}) { add(bytes); }

  void add(std::string_view bytes);

  std::uint32_t value() const { return value_; }
  std::string text() const;  // Eight hexadecimal digits.

 private:
  std::uint32_t value_ = 0;
};

}  // namespace reel::internal
