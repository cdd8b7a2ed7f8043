#pragma once

#include <optional>
#include <span>

#include "reel/backends/vulkan/codegen/blocks.h"
#include "reel/backends/vulkan/codegen/loop_text.h"

// Matrix products, convolutions and routed products are one kernel. They differ only in where the
// elements of their two factors lie, and this says that.
namespace reel::internal::vulkan {

// The image that a factor's axes move through. What lies outside it is zero.
struct Bounds {
  std::int64_t height;
  std::int64_t width;
  // The offset, the row and the column where every index is 0. That may be in the padding.
  std::int64_t offset;
  std::int64_t top;
  std::int64_t left;
};

// A stack of matrices. The lines of the first factor are the result's rows, and those of the second
// are its columns.
struct Factor {
  Operand operand;
  AxisList matrices;
  AxisList lines;
  AxisList depths;
  std::optional<Bounds> bounds = {};
  std::optional<Step> prologue = {};
  // If given, the operand is dense quantised blocks, and the axes count their weights.
  const BlockFormat* format = nullptr;
};

// The rows, or the depths, that one expert has. They are the positions in `order` from
// `starts[number]` up to the next start, which only the device knows.
struct Selection {
  Operand order;
  Operand starts;
  std::int64_t number;
  bool is_of_rows;
  double share;  // Of all the positions, where they are spread evenly.
};

// For each matrix, row and column, the sum over the depth of a times b.
struct Contraction {
  Factor a;
  Factor b;
  // Where each sum goes, as an element's number in the whole result.
  AxisList matrices;
  AxisList rows;
  AxisList columns;
  std::int64_t first = 0;
  std::optional<Selection> selection = {};

  std::int64_t depth() const {
    return a.operand.layout.count() > 0 && b.operand.layout.count() > 0 ? a.depths.count() : 0;
  }
};

// Adds contractions that between them make each element of one result once. The first should be
// the largest, since it decides the method for them all.
void add_contractions(LaunchList& list, std::span<const Contraction> parts, const Finish& finish);

// Whether the kernel takes the dtypes of a call: all but complex ones.
bool has_real_inputs(const Call& call);

}  // namespace reel::internal::vulkan
