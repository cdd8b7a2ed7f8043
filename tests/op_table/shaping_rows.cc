#include "reel/core/dispatch/apply.h"
#include "reel/core/ir/primitives.h"
#include "tests/op_table/op_cases.h"

namespace reel::test {
namespace {

OpCases rearranging() {
  return {
      {"reshape", {{2, 3, 4}}, OP(reshape(a, {4, -1})), "a.reshape(4, -1)"},
      {"squeeze", {{1, 3, 1}}, OP(expand_dims(squeeze(a), -1)), "a.squeeze()[:, None]"},
      {"transpose", {{2, 3, 4}}, OP(transpose(a, {1, 2, 0})), "a.transpose(1, 2, 0)"},
      {"moveaxis",
       {{2, 3, 2}},
       OP(swapaxes(moveaxis(a, 0, -1), 0, 1)),
       "np.moveaxis(a, 0, -1).swapaxes(0, 1)"},
      {"flatten_transposed", {{3, 4}}, OP(flatten(transpose_last(a))), "a.T.flatten()"},
      {"contiguous", {{3, 4}}, OP(internal::apply(internal::kCopy, {transpose(a)})), "a.T"},
      {"broadcast_to", {{3, 1}}, OP(broadcast_to(a, {2, 3, 4})), "np.broadcast_to(a, (2, 3, 4))"},

      {"slice", {{3, 10}}, OP(slice(a, 1, 1, -1, 3)), "a[:, 1:-1:3]"},
      {"slice_backwards", {{10, 2}}, OP(slice(a, 0, -2, {}, -3)), "a[-2::-3]"},
      {"slice_nothing", {{3, 4}}, OP(slice(a, 1, 1, 3, -1)), "a[:, 1:3:-1]"},
      {"unslice",
       {{2, 2}},
       OP(internal::apply(internal::kUnslice, {a}, {1L, 1L, 4L, 2L, 4L})),
       "np.insert(a, [0, 1], 0, 1)"},
      {"select", {{2, 3, 4}}, OP(select(a[1], 1, -2)), "a[1, :, -2]"},
      {"flip", {{2, 3, 4}}, OP(flip(a, {0, -1})), "np.flip(a, (0, -1))"},
      {"split", {{2, 6}}, OP(stack(split(a, 3, 1))), "np.stack(np.split(a, 3, 1))"},
      {"split_at", {{7}}, OP(split(a, {2, -1})[1]), "np.split(a, [2, -1])[1]"},
      {"unstack", {{2, 3}}, OP(concat(unstack(a, 1))), "np.concat(np.unstack(a, axis=1))"},

      {"many_slices",
       {{12, 2}},
       OP(concat({a[0], a[-1], a[3], a[3], a[5], select(a, 1, 0), flatten(slice(a, 0, 2, 6)),
                  flatten(slice(a, 0, 4, 7)), flatten(slice(a, 0, 9, 9))})),
       "np.concat([a[0], a[-1], a[3], a[3], a[5], a[:, 0], a[2:6], a[4:7]], None)"},
      {"concat", {{2, 3}, {2, 0}, {2, 5}}, OP(concat({a, b, c}, 1)), "np.concat([a, b, c], 1)"},
      {"stack", {{2, 3}, {2, 3}}, OP(stack({a, b}, -1)), "np.stack([a, b], -1)"},
      {"pad",
       {{2, 3}},
       OP(pad(a, {{1, 0}, {2, 1}}, 7)),
       "np.pad(a, [(1, 0), (2, 1)], constant_values=7)"},
      {"pad_edge", {{2, 3}}, OP(pad(a, {{1, 2}}, PadMode::kEdge)), "np.pad(a, (1, 2), 'edge')"},
      {"pad_reflect",
       {{1, 3}},
       OP(pad(a, {{1, 0}, {5, 4}}, PadMode::kReflect)),
       "np.pad(a, [(1, 0), (5, 4)], 'reflect')"},
      {"pad_symmetric",
       {{3}},
       OP(pad(a, {{7, 4}}, PadMode::kSymmetric)),
       "np.pad(a, (7, 4), 'symmetric')"},
      {"pad_wrap", {{3}}, OP(pad(a, {{4, 7}}, PadMode::kWrap)), "np.pad(a, (4, 7), 'wrap')"},
      {"roll", {{2, 5}}, OP(roll(a, -7, 1)), "np.roll(a, -7, 1)"},
      {"roll_flat", {{2, 3}}, OP(roll(a, 2)), "np.roll(a, 2)"},
      {"tile", {{2, 2}}, OP(tile(a, {2, 1, 3})), "np.tile(a, (2, 1, 3))"},
      {"tile_last", {{2, 2}}, OP(tile(a, {2})), "np.tile(a, 2)"},
      {"repeat", {{2, 3}}, OP(repeat(a, 2, 1)), "np.repeat(a, 2, 1)"},

      {"tril", {{2, 3, 4}}, OP(tril(a, 1)), "np.tril(a, 1)"},
      {"triu", {{4, 3}}, OP(triu(a, -1)), "np.triu(a, -1)"},
      {"diag_of_matrix", {{3, 5}}, OP(diag(a, 1)), "np.diag(a, 1)"},
      {"diag_of_vector", {{3}}, OP(diag(a, -1)), "np.diag(a, -1)"},
      {"diagonal", {{3, 2, 4}}, OP(diagonal(a, -1, 2, 0)), "np.diagonal(a, -1, 2, 0)"},
      {"diagonal_outside", {{2, 3}}, OP(diagonal(a, 5)), "np.diagonal(a, 5)"},
      {"eye", {{3}}, OP(a * eye(4, 3, -1, a.dtype(), a.device())), "a * np.eye(4, 3, -1, int)"},
  };
}

// Indices from a tensor's values differ from example to example in a vmap.
Tensor order(const Tensor& x, std::int64_t axis) { return argsort(real(x), axis); }

OpCases indexing() {
  return {
      {"take",
       {{2, 4, 3}},
       OP(take(a, tensor<int>({{0, -1}, {3, 0}}).to(a.device()), 1)),
       "a.take([[0, -1], [3, 0]], 1)"},
      {"take_flat",
       {{2, 4}},
       OP(take(a, tensor<std::uint8_t>({7, 0, 7}).to(a.device()))),
       "a.take([7, 0, 7])"},
      {"take_one", {{4, 3}}, OP(take(a, scalar(2, a.device()), 0)), "a[2]"},
      {"take_nothing", {{4, 3}}, OP(take(a, zeros({0}, DType::kI32, a.device()), 0)), "a[:0]"},
      {"take_in_order",
       {{4, 3}, {4}},
       OP(take(a, order(b, 0), 0)),
       "a[b.real.argsort(stable=True)]"},
      {"take_along_axis",
       {{2, 4}},
       OP(take_along_axis(a,
                          cast(tensor<int>({0, -1, 0}, {1, 3}).to(a.device()),
                               a.device().is_cpu() ? DType::kI64 : DType::kI32),
                          1)),
       "np.take_along_axis(a, np.array([[0, -1, 0]]), 1)"},
      {"take_along_in_order",
       {{2, 3, 2}, {2, 3, 2}},
       OP(take_along_axis(a, order(b, 1), 1)),
       "np.take_along_axis(a, b.real.argsort(1, stable=True), 1)"},
      {"scatter",
       {{2, 4}, {2, 3}},
       OP(scatter(a, tensor<int>({{2, 0, 2}, {3, 1, 0}}).to(a.device()), b, 1)),
       "torch.scatter(a, 1, np.array([[2, 0, 2], [3, 1, 0]]), b)"},
      {"scatter_rows",
       {{4, 3}, {3}},
       OP(scatter(a, tensor<int>({-1, 1}).to(a.device()), b, 0)),
       "np.stack([a[0], b, a[2], b])"},
      {"scatter_in_order",
       {{3, 2}, {3, 2}},
       OP(scatter(a, order(a, 0), b, 0)),
       "torch.scatter(a, 0, a.real.argsort(0, stable=True), b)"},
      {"scatter_add",
       {{2, 4}, {2, 3}},
       OP(scatter_add(a, tensor<int>({{2, 0, 2}, {3, 3, 3}}).to(a.device()), b, 1)),
       "torch.scatter_add(a, 1, np.array([[2, 0, 2], [3, 3, 3]]), b)"},
      {"scatter_add_rows",
       {{4, 3}, {3, 3}},
       OP(scatter_add(a, tensor<int>({2, 0, 2}).to(a.device()), b, 0)),
       "torch.index_add(a, 0, np.array([2, 0, 2]), b)"},
      {"dynamic_slice",
       {{2, 5, 2}},
       OP(dynamic_slice(a, 1, full({}, -4, DType::kI32, a.device()), 3)),
       "a[:, 1:4]"},
      {"dynamic_update_slice",
       {{2, 5, 2}, {2, 2, 2}},
       OP(dynamic_update_slice(a, b, 1, full({}, 3, DType::kU8, a.device()))),
       "np.concat([a[:, :3], b], 1)"},
      {"one_hot",
       {{4}},
       OP(a * one_hot(order(a, 0), 4, a.dtype())),
       "a * F.one_hot(a.real.argsort(stable=True))"},
  };
}

}  // namespace

OpCases shaping_rows() {
  OpCases rows = {
      {"arange",
       {{4}},
       OP(a * arange(1, 9, 2, a.dtype(), a.device())),
       "a * np.arange(1, 9, 2)",
       kIntegers},
      {"linspace",
       {{7}},
       OP(a * linspace(-1, 2, 7, a.dtype(), a.device())),
       "a * np.linspace(-1, 2, 7)"},
  };
  // These only move or add elements, whatever their dtype.
  for (const OpCases& family : {rearranging(), indexing()}) {
    for (const OpCase& row : family) rows.emplace_back(row).traits = kNumbers;
  }
  return rows;
}

}  // namespace reel::test
