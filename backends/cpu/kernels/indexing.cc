// Ops that follow indices.

#include "reel/core/ops/indexing.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>
#include <span>

#include "reel/backends/cpu/kernel.h"
#include "reel/backends/cpu/loops/loop_kernel.h"
#include "reel/backends/cpu/thread_state.h"
#include "reel/backends/cpu/wrapping.h"
#include "reel/core/ir/primitives.h"
#include "reel/core/tensor/visit_dtype.h"
#include "reel/graph/fused/sparse_rows.h"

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

// Reads the last input, of any integer dtype, as positions on an axis of `extent`. An error names
// the op that the user called.
struct Indices : Matrices {
  Indices(const KernelCall& call, const Op& named, std::int64_t axis_extent)
      : Matrices(*call.inputs.back()),
        input(call.inputs.size() - 1),
        op(&named),
        extent(axis_extent),
        read(integer_reader(call.input(input).dtype)) {}

  std::int64_t position(Buffers buffers, std::int64_t at) const {
    const std::int64_t index = read(buffers[input], at);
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

  std::size_t input;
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
  const Indices indices(call, call.op, in.rows);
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

// Combines a row with the updates to it, which lie elsewhere. Runs of a fixed length become
// vectors.
template <typename T, typename Combine>
void update_row(T* __restrict row, const T* __restrict updates, std::int64_t count,
                Combine combine) {
  constexpr std::int64_t kRun = 8;
  std::int64_t first = 0;
  for (; first + kRun <= count; first += kRun) {
    for (std::int64_t i = 0; i < kRun; ++i)
      row[first + i] = combine(row[first + i], updates[first + i]);
  }
  for (; first < count; ++first) row[first] = combine(row[first], updates[first]);
}

// Applies the updates, which are the last input but one, in order. A unit is a band of columns of
// one matrix. With `clears`, it first fills that with zeros.
template <typename T, typename Combine>
Ref<Kernel> make_updates(const KernelCall& call, const Op& named, bool clears, Combine combine) {
  constexpr std::int64_t kBand = 64;
  const std::size_t updates = call.inputs.size() - 2;
  const Matrices in(call.input(updates));
  const Indices indices(call, named, call.result().shape[-2]);
  const std::int64_t bands = std::max<std::int64_t>(divide_up(in.columns, kBand), 1);
  const Work work{in.count * bands,
                  moving_time(call.input(updates), *call.inputs.back()) +
                      (clears ? 0.1 * static_cast<double>(call.result().count()) : 0)};
  return make_range_kernel(work, [=](Buffers buffers, std::int64_t begin, std::int64_t end) {
    for (std::int64_t unit = begin; unit < end; ++unit) {
      const std::int64_t matrix = unit / bands;
      const std::int64_t left = unit % bands * kBand;
      const std::int64_t right = std::min(left + kBand, in.columns);
      const T* source = as<T>(buffers[updates]) + in.offset(matrix);
      const std::int64_t start = indices.offset(matrix);
      T* target = as<T>(buffers[updates + 2]) + matrix * indices.extent * in.columns;
      if (clears && bands == 1) std::fill_n(target, indices.extent * in.columns, T{});
      for (std::int64_t row = 0; clears && bands > 1 && row < indices.extent; ++row)
        std::fill_n(target + row * in.columns + left, right - left, T{});
      for (std::int64_t row = 0; row < in.rows; ++row) {
        const T* from = source + row * in.row_stride;
        indices.follow(buffers, start + row * indices.row_stride, left, right,
                       [&](std::int64_t position, std::int64_t first, std::int64_t last) {
                         T* to = target + position * in.columns;
                         if (in.column_stride == 1) {
                           update_row(to + first, from + first, last - first, combine);
                           return;
                         }
                         for (std::int64_t i = first; i < last; ++i)
                           to[i] = combine(to[i], from[i * in.column_stride]);
                       });
      }
    }
  });
}

template <std::size_t kBytes>
Ref<Kernel> make_overwrites(const KernelCall& call, bool clears) {
  using Item = std::array<std::byte, kBytes>;
  return make_updates<Item>(call, kScatter, clears,
                            [](const Item&, const Item& update) { return update; });
}

Ref<Kernel> make_updates(const KernelCall& call, bool adds, bool clears) {
  const DType dtype = call.result().dtype;
  if (!adds)
    return visit_dtype(dtype,
                       [&]<typename T>() { return make_overwrites<sizeof(T)>(call, clears); });
  return visit_native(dtype, [&]<typename T>() {
    return make_updates<T>(call, kScatterAdd, clears, [](T a, T b) { return wrapping_add(a, b); });
  });
}

Ref<Kernel> make_scatter(const KernelCall& call) {
  return make_updates(call, &call.op == &kScatterAdd, /*clears=*/true);
}

Ref<Kernel> make_maxima(const KernelCall& call) {
  return visit_float(call.result().dtype, [&]<typename T>() {
    return make_updates<T>(call, kScatter, /*clears=*/false,
                           [](T a, T b) { return b > a || std::isnan(b) ? b : a; });
  });
}

Ref<Kernel> make_put(const KernelCall& call) {
  const bool adds = &call.op == &kWriteRows ? call.attributes.flag(0) : &call.op == &kPutAdd;
  const Ref<Kernel> updates =
      &call.op == &kPutMax ? make_maxima(call) : make_updates(call, adds, /*clears=*/false);
  const Ref<Kernel> copy = make_copy_kernel(call.input(0), call.result());
  return make_kernel(updates->work(), [=](Buffers buffers, const Work&) {
    if (buffers[3] != buffers[0]) copy->run(std::array{buffers[0], buffers[3]}.data());
    updates->run(buffers);
  });
}

Ref<Kernel> make_index_check(const KernelCall& call) {
  const Indices indices(call, call.attributes.flag(1) ? kScatterAdd : kScatter,
                        call.attributes.integer(0));
  const Layout& all = call.input(0);
  return make_kernel({1, moving_time(all, all)},
                     [=, count = all.count(), bytes = all.bytes()](Buffers buffers, const Work&) {
                       for (std::int64_t i = 0; i < count; ++i) indices.position(buffers, i);
                       std::memcpy(buffers[1], buffers[0], bytes);
                     });
}

// The first row for each position is found by a hash table in scratch memory, which is half full.
constexpr std::int64_t kMostMergedRows = kScratchBytes / 4 / sizeof(std::int32_t);

template <typename T>
Ref<Kernel> make_merge_rows(const KernelCall& call) {
  const Rows in(call.input(0));
  const Indices indices(call, kScatterAdd, call.attributes.integer(0));
  const int bits = std::bit_width(static_cast<std::uint64_t>(2 * in.count));
  return make_kernel(
      {1, moving_time(call.input(0), call.input(1))}, [=](Buffers buffers, const Work&) {
        constexpr std::int32_t kFree = -1;
        constexpr std::uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
        const std::span firsts(as<std::int32_t>(thread_scratch()), std::size_t{1} << bits);
        std::ranges::fill(firsts, kFree);
        const auto position = [&](std::int64_t row) {
          return indices.position(buffers, row * indices.row_stride);
        };
        for (std::int32_t row = 0; row < in.count; ++row) {
          const std::int64_t own = position(row);
          std::size_t place = static_cast<std::uint64_t>(own) * kGoldenRatio >> (64 - bits);
          while (firsts[place] != kFree && position(firsts[place]) != own)
            place = (place + 1) & (firsts.size() - 1);
          if (firsts[place] == kFree) firsts[place] = row;
          T* const own_row = as<T>(buffers[2]) + row * in.width;
          std::copy_n(in.row<T>(buffers[0], row), in.width, own_row);
          if (firsts[place] == row) continue;
          update_row(as<T>(buffers[2]) + firsts[place] * in.width, own_row, in.width, std::plus());
          std::fill_n(own_row, in.width, T{0});
        }
      });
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
  for (const Op* op : {&kPut, &kPutAdd, &kPutMax, &kWriteRows})
    table[*op] = {make_put, KernelMaker::accepts_any};
  table[kCheckIndices] = {make_index_check, KernelMaker::accepts_dense};
  table[kReadRows] = {make_take, KernelMaker::accepts_any};
  table[kMergeRows] = {[](const KernelCall& call) {
                         return visit_float(call.result().dtype,
                                            [&]<typename T>() { return make_merge_rows<T>(call); });
                       },
                       KernelMaker::accepts_dense,
                       [](const Call& call) {
                         return call.shape(0)[0] <= kMostMergedRows && is_floating(call.dtype(0)) &&
                                !call.needs_other_dtypes();
                       }};
  table[kOneHot] = {make_one_hot, KernelMaker::accepts_dense};
}

}  // namespace reel::internal::cpu
