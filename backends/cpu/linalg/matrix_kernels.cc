// Chooses between lanes and a matrix at a time, and finds each matrix's operands.

#include <cstring>

#include "reel/backends/cpu/lanes/small_matrices.h"
#include "reel/backends/cpu/lanes/stack.h"
#include "reel/backends/cpu/linalg/elimination.h"
#include "reel/backends/cpu/linalg/orthogonal.h"
#include "reel/core/ir/primitives.h"

namespace reel::internal::cpu {
namespace {

// One matrix of a batch: the inputs and then the results. One that the call lacks has no rows.
struct MatrixCall {
  template <typename T>
  Block<T> block(std::size_t i) const {
    if (i >= stacks.size()) return {nullptr, 0, 0, 1};
    const Stack& s = stacks[i];
    return {as<T>(buffers[i]) + matrix * s.stride, s.rows, s.columns, s.row_stride,
            s.column_stride};
  }

  template <typename T>
  T* list(std::size_t i) const {
    return block<T>(i).data;
  }

  const Stacks& stacks;
  const Attributes& attributes;
  Buffers buffers;
  std::int64_t matrix;
};

// The time of a method is about `effort` nanoseconds for each term of a product of its size.
template <typename Method>
Ref<Kernel> make_for_each(const KernelCall& call, double effort, Method method) {
  const Stacks stacks = Stack::all_of(call);
  const Stack& a = stacks[0];
  const Stack& last = stacks[call.inputs.size() - 1];
  const double terms = static_cast<double>(last.rows * last.columns) *
                       static_cast<double>(std::min(a.rows, a.columns));
  const Work batch{a.count, static_cast<double>(a.count) * (300 + effort * terms)};
  // A plan learns from the units that one large matrix can use every thread.
  const Work work{std::max(a.count, divide_up(std::max(a.rows, last.columns), 64)),
                  batch.nanoseconds};
  return visit_inexact(a.dtype, [&]<typename T>() {
    return make_kernel(work, [=, attributes = call.attributes](Buffers buffers, const Work&) {
      batch.run([&](std::int64_t begin, std::int64_t end) {
        for (std::int64_t matrix = begin; matrix < end; ++matrix)
          method.template operator()<T>(MatrixCall{stacks, attributes, buffers, matrix});
      });
    });
  });
}

bool is_for_lanes(const KernelCall& call) {
  return std::ranges::all_of(call.inputs, [](const Layout* x) { return has_small_matrices(*x); });
}

Ref<Kernel> make_triangular_solve(const KernelCall& call) {
  if (is_for_lanes(call)) return make_lane_kernel(call);
  return make_for_each(call, 0.02, []<typename T>(const MatrixCall& m) {
    copy_block(m.block<T>(1), m.block<T>(2));
    substitute(m.block<T>(0), m.block<T>(2), m.attributes.flag(0), m.attributes.flag(1));
  });
}

Ref<Kernel> make_cholesky(const KernelCall& call) {
  if (is_for_lanes(call)) return make_lane_kernel(call);
  return make_for_each(call, 0.02, []<typename T>(const MatrixCall& m) {
    const bool has_failed = !factorize_cholesky(m.block<T>(0), m.block<T>(1));
    if (has_failed) fill_identity(m.block<T>(1));
    *m.list<bool>(2) = has_failed;
  });
}

Ref<Kernel> make_lu(const KernelCall& call) {
  if (is_for_lanes(call)) return make_lane_kernel(call);
  return make_for_each(call, 0.04, []<typename T>(const MatrixCall& m) {
    copy_block(m.block<T>(0), m.block<T>(1));
    *m.list<std::int32_t>(4) = factorize_lu(m.block<T>(1), m.attributes.flag(0),
                                            m.list<std::int32_t>(2), m.list<std::int32_t>(3));
  });
}

Ref<Kernel> make_qr(const KernelCall& call) {
  return make_for_each(call, 0.2, []<typename T>(const MatrixCall& m) {
    factorize_qr(m.block<T>(0), m.attributes.flag(0), m.block<T>(1), m.block<T>(2),
                 m.list<std::int32_t>(3));
  });
}

Ref<Kernel> make_eigh(const KernelCall& call) {
  if (is_for_lanes(call)) return make_lane_kernel(call);
  return make_for_each(call, 0.5, []<typename T>(const MatrixCall& m) {
    factorize_eigh(m.block<T>(0), m.list<RealOf<T>>(1), m.block<T>(2));
  });
}

Ref<Kernel> make_svd(const KernelCall& call) {
  return make_for_each(call, 1, []<typename T>(const MatrixCall& m) {
    factorize_svd(m.block<T>(0), m.list<RealOf<T>>(1), m.block<T>(2), m.block<T>(3));
  });
}

Ref<Kernel> make_eig(const KernelCall& call) {
  return make_for_each(call, 5, []<typename T>(const MatrixCall& m) {
    using Complex = std::complex<RealOf<T>>;
    factorize_eig(m.block<T>(0), m.list<Complex>(1), m.block<Complex>(2));
  });
}

Ref<Kernel> make_matrix_check(const KernelCall& call) {
  const std::int64_t count = call.input(0).count();
  const std::int64_t side = call.attributes.integer(1);
  return make_kernel(
      {1, 5 + 0.02 * static_cast<double>(count)},
      [count, fault = call.attributes.integer(0),
       shape = joined({call.input(0).shape, {side, side}})](Buffers buffers, const Work&) {
        if (const void* first = count > 0 ? std::memchr(buffers[0], 1, count) : nullptr)
          fail_matrix(fault, shape, static_cast<const std::byte*>(first) - buffers[0]);
        *as<bool>(buffers[1]) = true;
      });
}

bool accepts_stack(std::size_t /*input*/, const Layout& layout) { return Stack::suits(layout); }

// What these two refuse is left to the op's decomposition.
bool supports_small(const Call& call) {
  return std::ranges::all_of(call.inputs,
                             [](const TensorType* x) { return has_small_matrices(*x); });
}

bool supports_filled(const Call& call) {
  return !call.needs_other_dtypes() && call.shape(0)[-1] > 0 && call.shape(0)[-2] > 0;
}

}  // namespace

void add_matrix_kernels(KernelTable& table) {
  table[kSolve] = {make_lane_kernel, accepts_stack, supports_small};
  table[kDet] = {make_lane_kernel, accepts_stack, supports_small};
  table[kSolveTriangular] = {make_triangular_solve, accepts_stack};
  table[kCholesky] = {make_cholesky, accepts_stack};
  table[kLu] = {make_lu, accepts_stack};
  table[kQr] = {make_qr, accepts_stack, supports_filled};
  table[kEigh] = {make_eigh, accepts_stack, supports_filled};
  table[kSvd] = {make_svd, accepts_stack, supports_filled};
  table[kEig] = {make_eig, accepts_stack};
  table[kCheckMatrices] = {make_matrix_check, KernelMaker::accepts_dense};
}

}  // namespace reel::internal::cpu
