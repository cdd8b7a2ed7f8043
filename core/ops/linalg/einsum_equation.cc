#include "reel/core/ops/linalg/einsum_equation.h"

#include <algorithm>
#include <iomanip>
#include <optional>
#include <string>

#include "reel/core/base/fail.h"

namespace reel::internal {
namespace {

constexpr std::int64_t kMostEllipsisAxes = 64;
constexpr std::int64_t kFirstEllipsisLabel = kLabelCount - kMostEllipsisAxes;

// The subscripts of one tensor, as they are written.
struct Term {
  Labels letters;
  std::optional<std::int64_t> ellipsis;  // How many letters come before it.

  Labels labels(std::int64_t ellipsis_axes) const {
    Labels all = letters;
    for (std::int64_t i = 1; i <= ellipsis_axes; ++i) {
      all.insert(all.begin() + ellipsis.value_or(0), kLabelCount - i);
    }
    return all;
  }
};

class Parser {
 public:
  Parser(std::string_view text, std::span<const Shape> shapes) : text_(text), shapes_(shapes) {}

  Equation parse() && {
    const std::size_t arrow = text_.find("->");
    const std::vector<Term> terms = read_terms(text_.substr(0, arrow));
    if (terms.size() != shapes_.size()) {
      refuse(ErrorKind::kInvalidArgument, "it has ", terms.size(), " operands, but ",
             shapes_.size(), " were given");
    }
    equation_.extents.assign(kLabelCount, 1);
    for (const Term& term : terms) add_input(term);
    set_output(arrow == std::string_view::npos ? implied_output()
                                               : written_output(text_.substr(arrow + 2)));
    return std::move(equation_);
  }

 private:
  template <typename... Parts>
  [[noreturn]] void refuse(ErrorKind kind, const Parts&... parts) const {
    fail(kind, "einsum: in ", std::quoted(text_), ", ", parts...);
  }

  static std::string describe(std::int64_t label) {
    return label < kFirstEllipsisLabel ? to_text('\'', static_cast<char>(label), '\'')
                                       : "an axis of the ellipsis";
  }

  std::vector<Term> read_terms(std::string_view text) const {
    std::vector<Term> terms(1);
    for (std::size_t i = 0; i < text.size(); ++i) {
      const char c = text[i];
      if ((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z')) {
        terms.back().letters.push_back(c);
      } else if (c == ',') {
        terms.emplace_back();
      } else if (text.substr(i, 3) == "...") {
        if (terms.back().ellipsis) refuse(ErrorKind::kInvalidArgument, "a term has two ellipses");
        terms.back().ellipsis = std::ssize(terms.back().letters);
        i += 2;
      } else if (c != ' ') {
        refuse(ErrorKind::kInvalidArgument, "expected a letter, a comma or \"...\" at ",
               std::quoted(text.substr(i)));
      }
    }
    return terms;
  }

  void add_input(const Term& term) {
    const std::size_t index = equation_.inputs.size();
    const Shape& shape = shapes_[index];
    const std::int64_t spare = std::ssize(shape) - std::ssize(term.letters);
    if (spare < 0 || spare > (term.ellipsis ? kMostEllipsisAxes : 0)) {
      refuse(ErrorKind::kShape, "operand ", index, " has ", term.letters.size(),
             " letters, but its shape is ", shape);
    }
    ellipsis_axes_ = std::max(ellipsis_axes_, spare);
    const Labels& labels = equation_.inputs.emplace_back(term.labels(spare));
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const std::int64_t label = labels[axis];
      ++uses_[label];
      std::int64_t& extent = equation_.extents[label];
      if (extent == 1) extent = shape[axis];
      // Two axes of one operand make a diagonal, and do not broadcast.
      const std::int64_t first = shape[std::ranges::find(labels, label) - labels.begin()];
      if (shape[axis] != first || (shape[axis] != extent && shape[axis] != 1)) {
        refuse(ErrorKind::kShape, describe(label), " has extent ", shape[axis], " in operand ",
               index, " of shape ", shape, ", but ", shape[axis] != first ? first : extent,
               " before");
      }
    }
  }

  Term implied_output() const {
    Term term{.ellipsis = 0};
    for (std::int64_t label = 0; label < kFirstEllipsisLabel; ++label) {
      if (uses_[label] == 1) term.letters.push_back(label);
    }
    return term;
  }

  Term written_output(std::string_view text) const {
    const std::vector<Term> terms = read_terms(text);
    if (terms.size() > 1) refuse(ErrorKind::kInvalidArgument, "the result has a comma");
    return terms[0];
  }

  void set_output(const Term& term) {
    if (ellipsis_axes_ > 0 && !term.ellipsis) {
      refuse(ErrorKind::kInvalidArgument, "the result needs \"...\" for the operands' other axes");
    }
    for (const std::int64_t letter : term.letters) {
      const bool twice = std::ranges::count(term.letters, letter) > 1;
      if (twice || uses_[letter] == 0) {
        refuse(ErrorKind::kInvalidArgument, "the result has ", describe(letter),
               twice ? " twice" : ", which no operand has");
      }
    }
    equation_.output = term.labels(ellipsis_axes_);
  }

  std::string_view text_;
  std::span<const Shape> shapes_;
  Equation equation_;
  std::vector<int> uses_ = std::vector<int>(kLabelCount);
  std::int64_t ellipsis_axes_ = 0;
};

}  // namespace

Equation parse_equation(std::string_view text, std::span<const Shape> shapes) {
  return Parser(text, shapes).parse();
}

}  // namespace reel::internal
