// Products in which each run of rows has a matrix of its own.

#include "reel/graph/fused/routing.h"

#include <algorithm>

#include "reel/backends/cpu/kernel.h"
#include "reel/backends/cpu/products/product.h"
#include "reel/core/ir/primitives.h"

namespace reel::internal::cpu {
namespace {

constexpr std::int64_t kBlockSide = 192;

// Calls `visit(first, count)` on each run of the rows whose route is `number`.
template <typename Visit>
void for_each_run(std::span<const std::int32_t> route, std::int64_t number, Visit visit) {
  const auto is_its = [&](std::int32_t entry) { return entry == number; };
  for (auto first = route.begin();
       (first = std::find_if(first, route.end(), is_its)) != route.end();) {
    const auto last = std::find_if_not(first, route.end(), is_its);
    visit(first - route.begin(), last - first);
    first = last;
  }
}

// A unit is a band of the columns of one matrix.
template <typename T>
Ref<Kernel> make_routed_matmul(const KernelCall& call) {
  const std::int64_t rows = call.result().shape[0];
  const std::int64_t columns = call.result().shape[1];
  const std::int64_t depth = call.input(0).shape[1];
  const std::int64_t matrices = std::ssize(call.inputs) - 2;
  const std::int64_t bands = divide_up(columns, kBlockSide);
  const bool flip = call.attributes.flag(0);
  const ProductRoutine<T> multiply = vector_product<T>();
  return make_kernel(
      {matrices * bands, call.product_nanoseconds()}, [=](Buffers buffers, const Work& work) {
        const std::span route(as<const std::int32_t>(buffers[1]), rows);
        const Matrix<T> c{as<T>(buffers[2 + matrices]), columns, 1};
        for (std::int64_t row = 0; row < rows; ++row) {
          if (route[row] < 0 || route[row] >= matrices) std::fill_n(&c.at(row, 0), columns, T{0});
        }
        work.run([&](std::int64_t begin, std::int64_t end) {
          for (std::int64_t unit = begin; unit < end; ++unit) {
            const Matrix<const T> b{as<T>(buffers[2 + unit / bands]), flip ? 1 : columns,
                                    flip ? depth : 1};
            const Product<T> whole{rows, columns, depth, {as<T>(buffers[0]), depth, 1}, b, {}, c};
            for_each_run(route, unit / bands, [&](std::int64_t first, std::int64_t count) {
              multiply(whole.part(first, count, unit % bands * kBlockSide, kBlockSide));
            });
          }
        });
      });
}

// A unit is a band of the rows of one result.
template <typename T>
Ref<Kernel> make_routed_outer(const KernelCall& call) {
  const std::int64_t depth = call.input(1).count();
  const std::int64_t rows = call.result().shape[0];
  const std::int64_t columns = call.result().shape[1];
  const std::int64_t bands = divide_up(rows, kBlockSide);
  const ProductRoutine<T> multiply = vector_product<T>();
  const Work work{std::ssize(call.results) * bands,
                  call.product_nanoseconds() +
                      0.1 * static_cast<double>(std::ssize(call.results) * rows * columns)};
  return make_range_kernel(work, [=](Buffers buffers, std::int64_t begin, std::int64_t end) {
    const Matrix<const T> a{as<T>(buffers[0]), 1, rows};
    const Matrix<const T> b{as<T>(buffers[2]), columns, 1};
    for (std::int64_t unit = begin; unit < end; ++unit) {
      const std::int64_t row = unit % bands * kBlockSide;
      const std::int64_t height = std::min(kBlockSide, rows - row);
      const Matrix<T> c{as<T>(buffers[3 + unit / bands]) + row * columns, columns, 1};
      Matrix<const T> so_far{};
      for_each_run(
          {as<const std::int32_t>(buffers[1]), static_cast<std::size_t>(depth)}, unit / bands,
          [&](std::int64_t first, std::int64_t count) {
            multiply({height, columns, count, a.from(row, first), b.from(first, 0), so_far, c});
            so_far = c.constant();
          });
      if (so_far.data == nullptr) std::fill_n(c.data, height * columns, T{0});
    }
  });
}

Ref<Kernel> make_routed(const KernelCall& call) {
  return make_sum_of_products(call, [&]<typename T>() {
    return &call.op == &kRoutedMatmul ? make_routed_matmul<T>(call) : make_routed_outer<T>(call);
  });
}

}  // namespace

void add_routed_kernels(KernelTable& table) {
  table[kRoutedMatmul] = {make_routed, KernelMaker::accepts_dense};
  table[kRoutedOuter] = {make_routed, KernelMaker::accepts_dense};
}

}  // namespace reel::internal::cpu
