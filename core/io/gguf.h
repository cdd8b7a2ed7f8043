#pragma once

#include <cstdint>
#include <filesystem>
#include <iosfwd>
#include <map>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "reel/core/ops/quantized/quantization.h"

namespace reel {
namespace internal {
struct GgufCoder;
}  // namespace internal

// The types of GGUF's metadata, with the numbers that it gives them.
enum class GgufType : std::uint8_t {
  kU8,
  kI8,
  kU16,
  kI16,
  kU32,
  kI32,
  kF32,
  kBool,
  kString,
  kU64 = 10,
  kI64,
  kF64,
};

// An item of metadata: one number, bool or string, or an array of them. It keeps the exact type
// that it was made from, since other programs insist on it.
class GgufValue {
 public:
  GgufValue() = default;
  GgufValue(std::string text)
      : type_(GgufType::kString), is_array_(false), texts_{std::move(text)} {}
  GgufValue(const char* text) : GgufValue(std::string(text)) {}
  GgufValue(std::vector<std::string> texts) : type_(GgufType::kString), texts_(std::move(texts)) {}
  template <typename T>
    requires std::is_arithmetic_v<T>
  GgufValue(T number) : type_(type_for<T>()), is_array_(false) {
    append(number);
  }
  template <typename T>
    requires std::is_arithmetic_v<T>
  GgufValue(const std::vector<T>& numbers) : type_(type_for<T>()) {
    for (const T number : numbers) append(number);
  }

  // The type of its elements, and how many it has.
  GgufType type() const { return type_; }
  bool is_array() const { return is_array_; }
  std::int64_t size() const;

  // An element. Each throws kDTypeMismatch if it is of another kind, and kIndex if there is none.
  // A bool counts as an integer, and an integer as a real number.
  std::int64_t integer(std::int64_t index = 0) const;
  double real(std::int64_t index = 0) const;
  const std::string& text(std::int64_t index = 0) const;

  bool operator==(const GgufValue&) const = default;

 private:
  friend struct internal::GgufCoder;

  template <typename T>
  static constexpr GgufType type_for() {
    static_assert(sizeof(T) <= 8);
    if (std::is_same_v<T, bool>) return GgufType::kBool;
    if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? GgufType::kF32 : GgufType::kF64;
    // Each signed type follows the unsigned one of its size.
    const int of_size = sizeof(T) == 8 ? static_cast<int>(GgufType::kU64) : sizeof(T) / 2 * 2;
    return static_cast<GgufType>(of_size + (std::is_signed_v<T> ? 1 : 0));
  }
  template <typename T>
  void append(T number) {
    numbers_.append(reinterpret_cast<const char*>(&number), sizeof number);
  }

  GgufType type_ = GgufType::kU8;
  bool is_array_ = true;
  std::string numbers_;  // As the file has them.
  std::vector<std::string> texts_;
};

// All that a GGUF file holds. Shapes are in Reel's order, which is the reverse of the file's.
struct Gguf {
  std::map<std::string, GgufValue> metadata;
  std::map<std::string, StoredTensor> tensors;
};

// Maps a GGUF file of version 2 or 3. On the CPU its tensors view the mapping, so nobody may write
// over the file while they live, though it may be replaced or removed. Throws kFile, before it
// makes any tensor, if the header disagrees with itself or with the file's size.
Gguf load_gguf(const std::filesystem::path& path, Device device = default_device());

// Writes version 3. If that fails, or the program is killed, an earlier file stays whole.
void save_gguf(const Gguf& contents, const std::filesystem::path& path);

namespace internal {
Gguf read_gguf(std::istream& file, Device device);
std::int64_t gguf_number_bytes(GgufType type);
}  // namespace internal

}  // namespace reel
