// Ops that follow indices.

#include "reel/core/ops/indexing.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "reel/backends/cpu/kernel.h"
#include "reel/backends/cpu/wrapping.h"
#include "reel/core/ir/primitives.h"
#include "reel/core/tensor/visit_dtype.h"

namespace reel::internal::cpu {
namespace {

// A tensor of any strides, as a stack of matrices.
struct Matrices {
  explicit Matrices(const Layout& layout)
      : outer(sub_shape(layout.shape, 0, std::ssize(layout.shape) - 2)),
        outer_strides(layout.strides),
        count(element_count(outer)),
        rows(layout.shape[outer.size()]),
        columns(layout.shape.back()),
        row_stride(layout.strides[outer.size()]),
        column_stride(layout.strides.back()) {}

  // Where a matrix starts, in elements.
  std::int64_t offset(std::int64_t matrix) const {
    std::int64_t total = 0;
    for (std::size_t axis = outer.size(); axis-- > 1; matrix /= outer[axis]) {
      total += matrix % outer[axis] * outer_strides[axis];
    }
    return total + matrix * outer_strides[0];
  }

  Shape outer;
  Strides outer_strides;
  std::int64_t count;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t row_stride;
  std::int64_t column_stride;
};

using ReadInteger = std::int64_t (*)(std::byte* data, std::int64_t i);

ReadInteger integer_reader(DType dtype) {
  return visit_native(dtype, []<typename T>() -> ReadInteger {
    return
        [](std::byte* data, std::int64_t i) { return static_cast<std::int64_t>(as<T>(data)[i]); };
  });
}

// Reads input 1, of any integer dtype, as positions on an axis of `extent`.
struct Indices : Matrices {
  Indices(const KernelCall& call, std::int64_t axis_extent)
      : Matrices(call.input(1)),
        op(&call.op),
        extent(axis_extent),
        read(integer_reader(call.input(1).dtype)) {}

  std::int64_t position(Buffers buffers, std::int64_t at) const {
    const std::int64_t index = read(buffers[1], at);
    if (index < -extent || index >= extent) {
      fail_index(*op, index, extent);
    }
    return index < 0 ? index + extent : index;
  }

  // Calls `move(position, first, end)` on runs of columns that cover those from `first` to `end`.
  template <typename Move>
  void follow(Buffers buffers, std::int64_t row_offset, std::int64_t first, std::int64_t end,
              Move move) const {
    if (columns == 1) return move(position(buffers, row_offset), first, end);
    for (std::int64_t i = first; i < end; ++i) {
      move(position(buffers, row_offset + i * column_stride), i, i + 1);
    }
  }

  const Op* op;
  std::int64_t extent;
  ReadInteger read;
};

double moving_time(const Layout& elements, const Layout& indices) {
  return 0.3 * static_cast<double>(elements.count()) + 2 * static_cast<double>(indices.count());
}

// A unit is a row of the result.
template <std::size_t kBytes>
Ref<Kernel> make_sized_take(const KernelCall& call) {
  using Item = std::array<std::byte, kBytes>;
  const Matrices in(call.input(0));
  const Indices indices(call, in.rows);
  const Work work{indices.count * indices.rows, moving_time(call.result(), call.input(1))};
  return make_range_kernel(work, [=](Buffers buffers, std::int64_t unit, std::int64_t end) {
    for (std::int64_t matrix = unit / indices.rows; unit < end; ++matrix) {
      const Item* source = as<Item>(buffers[0]) + in.offset(matrix);
      const std::int64_t start = indices.offset(matrix);
      for (std::int64_t row = unit - matrix * indices.rows; row < indices.rows && unit < end;
           ++row) {
        Item* to = as<Item>(buffers[2]) + unit++ * in.columns;
        indices.follow(buffers, start + row * indices.row_stride, 0, in.columns,
                       [&](std::int64_t position, std::int64_t first, std::int64_t last) {
                         const Item* from = source + position * in.row_stride;
                         if (last - first > 1 && in.column_stride == 1) {
                           std::copy(from + first, from + last, to + first);
                           return;
                         }
                         for (std::int64_t i = first; i < last; ++i)
                           to[i] = from[i * in.column_stride];
                       });
      }
    }
  });
}

Ref<Kernel> make_take(const KernelCall& call) {
  return visit_dtype(call.result().dtype,
                     [&]<typename T>() { return make_sized_take<sizeof(T)>(call); });
}

// A unit is a band of columns of one matrix, whose updates are applied in order.
template <typename T>
Ref<Kernel> make_typed_scatter(const KernelCall& call) {
  constexpr std::int64_t kBand = 64;
  const Matrices in(call.input(0));
  const Indices indices(call, call.attributes.integer(0));
  const std::int64_t bands = std::max<std::int64_t>(divide_up(in.columns, kBand), 1);
  const bool adds = &call.op == &kScatterAdd;
  const Work work{in.count * bands, moving_time(call.input(0), call.input(1)) +
                                        0.1 * static_cast<double>(call.result().count())};
  return make_range_kernel(work, [=](Buffers buffers, std::int64_t begin, std::int64_t end) {
    for (std::int64_t unit = begin; unit < end; ++unit) {
      const std::int64_t matrix = unit / bands;
      const std::int64_t left = unit % bands * kBand;
      const std::int64_t right = std::min(left + kBand, in.columns);
      const T* source = as<T>(buffers[0]) + in.offset(matrix);
      const std::int64_t start = indices.offset(matrix);
      T* target = as<T>(buffers[2]) + matrix * indices.extent * in.columns;
      if (bands == 1) std::fill_n(target, indices.extent * in.columns, T{0});
      for (std::int64_t row = 0; bands > 1 && row < indices.extent; ++row) {
        std::fill_n(target + row * in.columns + left, right - left, T{0});
      }
      for (std::int64_t row = 0; row < in.rows; ++row) {
        indices.follow(buffers, start + row * indices.row_stride, left, right,
                       [&](std::int64_t position, std::int64_t first, std::int64_t last) {
                         T* to = target + position * in.columns;
                         for (std::int64_t i = first; i < last; ++i) {
                           const T update = source[row * in.row_stride + i * in.column_stride];
                           to[i] = adds ? wrapping_add(to[i], update) : update;
                         }
                       });
      }
    }
  });
}

Ref<Kernel> make_scatter(const KernelCall& call) {
  return visit_native(call.result().dtype,
                      [&]<typename T>() { return make_typed_scatter<T>(call); });
}

Ref<Kernel> make_one_hot(const KernelCall& call) {
  const Rows out(call.result());
  const ReadInteger read = integer_reader(call.input(0).dtype);
  return make_range_kernel(
      out.work(0.05), [=](Buffers buffers, std::int64_t begin, std::int64_t end) {
        std::memset(buffers[1] + begin * out.width, 0, (end - begin) * out.width);
        for (std::int64_t row = begin; row < end; ++row) {
          const std::int64_t label = read(buffers[0], row);
          if (label < 0 || label >= out.width) {
            fail_index(kOneHot, label, out.width);
          }
          as<bool>(buffers[1])[row * out.width + label] = true;
        }
      });
}

}  // namespace

void add_index_kernels(KernelTable& table) {
  table[kTake] = {make_take, KernelMaker::accepts_any};
  table[kTakeAlongAxis] = {make_take, KernelMaker::accepts_any};
  table[kScatter] = {make_scatter, KernelMaker::accepts_any};
  table[kScatterAdd] = {make_scatter, KernelMaker::accepts_any};
  table[kOneHot] = {make_one_hot, KernelMaker::accepts_dense};
}

}  // namespace reel::internal::cpu
