#pragma once

#include <cstddef>
#include <cstdint>

#include "reel/backends/cpu/products/product.h"
#include "reel/core/base/memory_pool.h"
#include "reel/core/tensor/shape.h"

namespace reel::internal::cpu {

// Starts to bring an element into the second-level cache. Its address need not be valid.
template <typename T>
[[gnu::always_inline]] inline void prefetch(const T* base, std::int64_t offset) {
  __builtin_prefetch(reinterpret_cast<const void*>(  // NOLINT(performance-no-int-to-ptr)
                         reinterpret_cast<std::uintptr_t>(base) + offset * sizeof(T)),
                     /*rw=*/0, /*locality=*/2);
}

// Asks for a block of an operand a few cache lines at a time, so that it comes from memory while
// the work before it is being done.
class Lookahead {
 public:
  Lookahead() = default;

  // It takes `calls` calls of `advance` to ask for the whole block.
  template <typename T>
  Lookahead(Matrix<const T> block, std::int64_t rows, std::int64_t columns, std::int64_t calls) {
    const bool has_dense_rows = block.column_stride == 1;
    run_ = reinterpret_cast<const std::byte*>(block.data);
    stride_ = (has_dense_rows ? block.row_stride : block.column_stride) * sizeof(T);
    run_bytes_ = (has_dense_rows ? columns : rows) * sizeof(T);
    runs_ = has_dense_rows ? rows : columns;
    each_ = divide_up(runs_ * divide_up(run_bytes_, kCacheLine), calls);
  }

  bool has_more() const { return done_ < runs_; }

  [[gnu::always_inline]] void advance() {
    for (std::int64_t i = 0; i < each_ && has_more(); ++i) {
      prefetch(run_, done_ * stride_ + offset_);
      offset_ += kCacheLine;
      if (offset_ < run_bytes_) continue;
      offset_ = 0;
      ++done_;
    }
  }

 private:
  const std::byte* run_ = nullptr;
  std::int64_t stride_ = 0;
  std::int64_t run_bytes_ = 0;
  std::int64_t runs_ = 0;
  std::int64_t each_ = 0;
  std::int64_t done_ = 0;
  std::int64_t offset_ = 0;
};

}  // namespace reel::internal::cpu
