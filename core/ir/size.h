#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace reel::internal {

// A number for each of some named dimensions.
using Sizes = std::map<std::string, std::int64_t>;

// An integer that may depend on named dimensions, such as `8*batch` or `floor((height+1)/2)`. It is
// kept as a sum of products, so most equal expressions have one text. Arithmetic that overflows, or
// that makes a text too long to read, throws kShape.
class Size {
 public:
  static constexpr std::size_t kLongestText = 1024;

  struct Factor;
  struct Term {
    std::int64_t coefficient;
    std::vector<std::shared_ptr<const Factor>> factors;  // In the order of their texts.
  };

  Size(std::int64_t number = 0);
  static Size named(std::string name);
  // The reverse of `text`.
  static Size parse(std::string_view text);

  const std::string& text() const { return text_; }
  const std::vector<Term>& terms() const { return terms_; }
  bool is_number() const { return terms_.empty() || terms_.front().factors.empty(); }
  // Throws kShape if it has a dimension that `sizes` lacks.
  std::int64_t at(const Sizes& sizes) const;

  friend Size operator+(const Size& a, const Size& b);
  friend Size operator-(const Size& a, const Size& b) { return a + -1 * b; }
  friend Size operator*(const Size& a, const Size& b);
  // The quotient by a positive number, rounded down.
  Size over(std::int64_t divisor) const;
  Size at_most(const Size& other) const;
  Size at_least(const Size& other) const;

 private:
  explicit Size(std::vector<Term> terms);
  explicit Size(Factor factor);
  bool is_never_negative() const;

  std::vector<Term> terms_;  // The constant comes last.
  std::string text_;
};

// A named dimension, or a function of two sizes.
struct Size::Factor {
  enum class Kind : std::uint8_t { kName, kQuotient, kLesser, kGreater };

  Kind kind;
  std::string text;
  Size first = {};
  Size second = {};
  bool is_never_negative = true;
};

// Whether a dimension may have this name: a word that cannot be taken for a number.
bool is_dimension_name(std::string_view name);
void check_dimension_name(std::string_view name);

}  // namespace reel::internal
