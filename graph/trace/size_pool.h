#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "reel/core/ir/size.h"

namespace reel::internal {

// What one integer was in each of several traces.
using Samples = std::vector<std::int64_t>;

// The sizes that a function has come across so far, from which it explains the next integer.
class SizePool {
 public:
  // Takes the dimensions' sizes in each trace.
  explicit SizePool(std::vector<Sizes> probes);

  // Adds the extents of one tensor, and their products.
  void add_shape(const std::vector<Size>& extents);

  // A formula that gives these samples: one of `likely`, a known size, or a small step from one or
  // two known ones, as a user's C++ takes.
  std::optional<Size> explain(const Samples& samples, std::span<const Size> likely);

  // The quotients that `explain` has chosen where the samples left their rounding open.
  const std::vector<Size>& guesses() const { return guesses_; }

 private:
  struct Known {
    Size size;
    Samples samples;
  };

  // Empty if it overflows.
  Samples samples_of(const Size& size) const;
  void add(const Size& size);
  // The places of the dimensions themselves, of the `most` latest sizes, and of as many of the
  // latest extents, which their products would crowd out.
  std::vector<std::size_t> tried(std::size_t most) const;
  std::optional<Size> as_multiple(const Samples& samples) const;
  std::optional<Size> as_quotient(const Samples& samples, std::int64_t factor);
  std::optional<Size> as_rounded(const Samples& samples);
  std::optional<Size> as_remainder(const Samples& samples);
  std::optional<Size> from_pair(const Samples& samples) const;

  std::vector<Sizes> probes_;
  std::vector<Known> known_;
  std::vector<std::size_t> extents_;  // Places in `known_`, with the latest last.
  std::map<Samples, std::size_t> by_samples_;
  std::set<std::string> shapes_;
  std::vector<Size> guesses_;
};

}  // namespace reel::internal
