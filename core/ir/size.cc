#include "reel/core/ir/size.h"

#include <algorithm>
#include <charconv>
#include <numeric>

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>

#include "reel/core/base/fail.h"

namespace reel::internal {
namespace {

using Term = Size::Term;
using Kind = Size::Factor::Kind;

[[noreturn]] void fail_too_large() { fail(ErrorKind::kShape, "a dimension is too large"); }

std::int64_t sum_of(std::int64_t a, std::int64_t b) {
  if (__builtin_add_overflow(a, b, &a)) fail_too_large();
  return a;
}

std::int64_t product_of(std::int64_t a, std::int64_t b) {
  if (__builtin_mul_overflow(a, b, &a)) fail_too_large();
  return a;
}

std::int64_t divide_down(std::int64_t a, std::int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }

std::string product_text(const Term& term) {
  std::string text;
  for (const auto& factor : term.factors) text += (text.empty() ? "" : "*") + factor->text;
  return text;
}

bool is_word_character(char c) { return absl::ascii_isalnum(c) || c == '_'; }

// The limit on a text's length bounds the recursion.
class SizeParser {
 public:
  explicit SizeParser(std::string_view text) : whole_(text), rest_(text) {}

  Size parse() {
    if (whole_.size() > Size::kLongestText)
      fail(ErrorKind::kShape, "a size is longer than ", Size::kLongestText, " characters");
    Size size = sum();
    if (!rest_.empty()) refuse();
    return size;
  }

 private:
  [[noreturn]] void refuse() const {
    fail(ErrorKind::kShape, '"', whole_, "\" is not a size, from character ",
         whole_.size() - rest_.size() + 1, " on");
  }

  bool take(std::string_view token) { return absl::ConsumePrefix(&rest_, token); }

  void expect(std::string_view token) {
    if (!take(token)) refuse();
  }

  Size sum() {
    Size total = take("-") ? 0 - product() : product();
    while (true) {
      const bool adds = take("+");
      if (!adds && !take("-")) return total;
      total = adds ? total + product() : total - product();
    }
  }

  Size product() {
    Size total = factor();
    while (take("*")) total = total * factor();
    return total;
  }

  std::int64_t number() {
    std::int64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), value);
    if (error != std::errc()) refuse();
    rest_ = {end, rest_.end()};
    return value;
  }

  Size factor() {
    if (take("floor(")) {
      const bool is_bracketed = take("(");
      const Size dividend = is_bracketed ? sum() : product();
      expect(is_bracketed ? ")/" : "/");
      const std::int64_t divisor = number();
      if (divisor < 1) refuse();
      expect(")");
      return dividend.over(divisor);
    }
    if (const bool is_min = take("min("); is_min || take("max(")) {
      const Size first = sum();
      expect(",");
      const Size second = sum();
      expect(")");
      return is_min ? first.at_most(second) : first.at_least(second);
    }
    const std::string_view word(rest_.begin(), std::ranges::find_if_not(rest_, is_word_character));
    if (!is_dimension_name(word)) return number();
    rest_.remove_prefix(word.size());
    return Size::named(std::string(word));
  }

  std::string_view whole_;
  std::string_view rest_;
};

}  // namespace

Size::Size(std::int64_t number) : text_(std::to_string(number)) {
  if (number != 0) terms_.push_back({number, {}});
}

Size::Size(Factor factor) : Size({Term{1, {std::make_shared<const Factor>(std::move(factor))}}}) {}

Size::Size(std::vector<Term> terms) {
  // In this order the constant, whose key is empty, comes last.
  std::map<std::string, Term, std::greater<>> alike;
  for (Term& term : terms) {
    const auto [entry, is_new] = alike.try_emplace(product_text(term), term);
    if (!is_new) entry->second.coefficient = sum_of(entry->second.coefficient, term.coefficient);
  }
  for (auto& [product, term] : alike) {
    if (term.coefficient == 0) continue;
    if (term.coefficient > 0 && !text_.empty()) text_ += '+';
    if (product.empty() || (term.coefficient != 1 && term.coefficient != -1)) {
      text_ += std::to_string(term.coefficient) + (product.empty() ? "" : "*");
    } else if (term.coefficient == -1) {
      text_ += '-';
    }
    text_ += product;
    terms_.push_back(std::move(term));
  }
  if (text_.empty()) text_ = "0";
  if (text_.size() > kLongestText)
    fail(ErrorKind::kShape, "a size is longer than ", kLongestText, " characters");
}

Size Size::named(std::string name) { return Size(Factor{Kind::kName, std::move(name)}); }

Size Size::parse(std::string_view text) { return SizeParser(text).parse(); }

std::int64_t Size::at(const Sizes& sizes) const {
  const auto value_of = [&](const Factor& factor) {
    if (factor.kind == Kind::kName) {
      const auto found = sizes.find(factor.text);
      if (found == sizes.end())
        fail(ErrorKind::kShape, "there is no dimension \"", factor.text, '"');
      return found->second;
    }
    const std::int64_t a = factor.first.at(sizes);
    const std::int64_t b = factor.second.at(sizes);
    if (factor.kind == Kind::kQuotient) return divide_down(a, b);
    return factor.kind == Kind::kLesser ? std::min(a, b) : std::max(a, b);
  };
  std::int64_t total = 0;
  for (const Term& term : terms_) {
    std::int64_t product = term.coefficient;
    for (const auto& factor : term.factors) product = product_of(product, value_of(*factor));
    total = sum_of(total, product);
  }
  return total;
}

Size operator+(const Size& a, const Size& b) {
  std::vector<Term> terms = a.terms_;
  terms.insert(terms.end(), b.terms_.begin(), b.terms_.end());
  return Size(std::move(terms));
}

Size operator*(const Size& a, const Size& b) {
  std::vector<Term> terms;
  for (const Term& left : a.terms_) {
    for (const Term& right : b.terms_) {
      Term& term = terms.emplace_back(product_of(left.coefficient, right.coefficient));
      std::ranges::merge(left.factors, right.factors, std::back_inserter(term.factors),
                         [](const auto& x, const auto& y) { return x->text < y->text; });
    }
  }
  return Size(std::move(terms));
}

Size Size::over(std::int64_t divisor) const {
  if (is_number()) return divide_down(at({}), divisor);
  const std::int64_t constant = terms_.back().factors.empty() ? terms_.back().coefficient : 0;
  std::vector<Term> varying = (*this - constant).terms_;

  // What divides the divisor and every coefficient cancels.
  std::int64_t common = divisor;
  for (const Term& term : varying) common = std::gcd(common, term.coefficient % divisor);
  if (common > 1 || divisor == 1) {
    for (Term& term : varying) term.coefficient /= common;
    const Size reduced = Size(std::move(varying)) + divide_down(constant, common);
    return common == divisor ? reduced : reduced.over(divisor / common);
  }

  // A quotient of a quotient is one quotient, as the strides of a deep network would have it.
  const Factor& inner = *varying[0].factors[0];
  if (varying.size() == 1 && varying[0].coefficient == 1 && varying[0].factors.size() == 1 &&
      inner.kind == Kind::kQuotient) {
    return (inner.first + constant * inner.second).over((inner.second * divisor).at({}));
  }
  const bool is_sum = terms_.size() > 1 || text_.starts_with('-');
  return Size(Factor{Kind::kQuotient,
                     to_text("floor(", is_sum ? '(' + text_ + ')' : text_, '/', divisor, ')'),
                     *this, divisor, is_never_negative()});
}

Size Size::at_most(const Size& other) const {
  if ((other - *this).is_never_negative()) return *this;
  if ((*this - other).is_never_negative()) return other;
  return Size(Factor{Kind::kLesser, to_text("min(", text_, ',', other.text_, ')'), *this, other,
                     is_never_negative() && other.is_never_negative()});
}

Size Size::at_least(const Size& other) const {
  if ((*this - other).is_never_negative()) return *this;
  if ((other - *this).is_never_negative()) return other;
  return Size(Factor{Kind::kGreater, to_text("max(", text_, ',', other.text_, ')'), *this, other,
                     is_never_negative() || other.is_never_negative()});
}

bool Size::is_never_negative() const {
  return std::ranges::all_of(terms_, [](const Term& term) {
    return term.coefficient > 0 &&
           std::ranges::all_of(term.factors, [](const auto& f) { return f->is_never_negative; });
  });
}

bool is_dimension_name(std::string_view name) {
  return !name.empty() && absl::ascii_isalpha(name[0]) &&
         std::ranges::all_of(name, is_word_character) && name != "nan" && name != "inf";
}

void check_dimension_name(std::string_view name) {
  if (!is_dimension_name(name)) {
    fail(ErrorKind::kInvalidArgument, "a dimension cannot be named \"", name,
         "\": use a letter, then letters, digits and underscores");
  }
}

}  // namespace reel::internal
