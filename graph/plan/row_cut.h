#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "reel/graph/plan/plan.h"

namespace reel::internal {

// How a step divides into equal bands of rows, each of which can be computed without the others.
// A row is one position of the first axis, or of the first few where those step evenly together.
class RowCut {
 public:
  // Of an operand. Below this, no sum of sizes overflows.
  static constexpr std::int64_t kMostBytes = std::int64_t{1} << 40;

  // None if the step cannot be divided.
  static std::optional<RowCut> of(const Step& step);

  std::int64_t rows() const { return rows_; }
  // Past this many bands, each would be too small to run at full speed.
  std::int64_t most_bands() const { return most_bands_; }
  // The size of the operands that are divided, and of those that each band reads whole.
  std::int64_t bytes() const { return bytes_; }
  std::int64_t weight_bytes() const { return weight_bytes_; }
  // A rough time for the whole step on one core.
  double nanoseconds() const { return nanoseconds_; }

  // Operands count the step's inputs first, and then its results.
  enum class Role : std::uint8_t {
    kWhole,   // Each band reads all of it.
    kCut,     // Each band has its own rows of it.
    kFolded,  // Each band makes a result of the full size, and these have to be combined.
  };
  Role role(std::size_t operand) const { return parts_[operand].role; }

  // Whether band k of n touches only the k-th of n equal parts of the operand's buffer.
  bool keeps_to_its_part(std::size_t operand, std::int64_t buffer_bytes) const;

  // The operand's layout in the first of `bands`, and the bytes from each band to the next.
  Layout first_band(std::size_t operand, std::int64_t bands) const;
  std::int64_t band_stride(std::size_t operand, std::int64_t bands) const;

 private:
  struct Part {
    Role role;
    Layout layout;
    std::size_t axes = 0;     // How many of its first axes make up the rows.
    std::int64_t stride = 0;  // From one row to the next, in elements.
  };

  RowCut() = default;
  bool divide(std::size_t most_axes);

  std::vector<Part> parts_;
  std::int64_t rows_ = 1;
  std::int64_t most_bands_ = 0;
  std::int64_t bytes_ = 0;
  std::int64_t weight_bytes_ = 0;
  double nanoseconds_ = 0;
};

}  // namespace reel::internal
