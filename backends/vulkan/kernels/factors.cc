// Triangular solves, and the Cholesky and LU factors. Each takes a few launches for every block of
// columns, so no thread waits for another and none has a long loop.

#include "reel/backends/vulkan/codegen/inexact.h"
#include "reel/backends/vulkan/kernels/kernels.h"
#include "reel/core/ir/primitives.h"

namespace reel::internal::vulkan {
namespace {

// So many rows or columns fit a thread's registers as a square.
constexpr std::int64_t kFactorBlock = 8;

Shader block_shader(LaunchList& list, DType dtype, std::int64_t first, std::int64_t side) {
  Shader shader = inexact_shader(list, dtype);
  shader.declare(to_text("#define BLOCK ", kFactorBlock));
  shader.integers(
      {{"side", side}, {"first", first}, {"width", std::min(kFactorBlock, side - first)}});
  return shader;
}

// Each thread solves the block on the diagonal for its own column. One keeps the answer, and the
// others each take it from a block of the later rows.
void add_triangular_solve(LaunchList& list, const FusedStep& step) {
  const Layout& result = step.results[0].layout;
  const std::int64_t side = result.shape[-2];
  const Operand rest = side > kFactorBlock ? list.scratch(result) : step.results[0];
  for (std::int64_t first = 0; first < side; first += kFactorBlock) {
    const std::int64_t blocks = divide_up(side - first, kFactorBlock);
    Shader shader = block_shader(list, result.dtype, first, side);
    shader.input("a", step.inputs[0]);
    shader.input("b", first == 0 ? step.inputs[1] : rest);
    shader.output("rest", rest);
    shader.output("result", step.results[0]);
    shader.divisor("columns", result.shape[-1]);
    shader.divisor("blocks", blocks);
    shader.integers({{"is_lower", step.attributes.flag(0) ? 1 : 0},
                     {"is_unit", step.attributes.flag(1) ? 1 : 0}});
    shader.declare("int place(int k) { return is_lower != 0 ? first + k : side - 1 - first - k; }");
    std::move(shader).launch_each(result.count() / side * blocks, R"(
  int line = over_columns(i), column = i - line * columns, matrix = over_blocks(line), block = line - matrix * blocks;
  C x[BLOCK];
  for (int k = 0; k < width; ++k) {
    int row = matrix * side + place(k);
    C value = b(row * columns + column);
    for (int j = 0; j < k; ++j) value -= times(a(row * side + place(j)), x[j]);
    x[k] = is_unit != 0 ? value : over(value, a(row * side + place(k)));
    if (block == 0) set_result(row * columns + column, x[k]);
  }
  for (int k = block * BLOCK; block > 0 && k < min(block * BLOCK + BLOCK, side - first); ++k) {
    int row = matrix * side + place(k);
    C value = b(row * columns + column);
    for (int j = 0; j < BLOCK; ++j) value -= times(a(row * side + place(j)), x[j]);
    set_rest(row * columns + column, value);
  })",
                                  Width::kOne, 3 * kFactorBlock);
  }
}

// A panel of columns first loses what the earlier ones account for. Then each thread factorises the
// block on the diagonal, and solves its own row. A bad pivot becomes NaN, which reaches the last
// one.
void add_cholesky(LaunchList& list, const FusedStep& step) {
  const Layout& result = step.results[0].layout;
  const std::int64_t side = result.shape[-1];
  const std::int64_t matrices = step.results[1].layout.count();
  if (side == 0) return add_zeros(list, step.results[1]);
  const Operand lower = list.scratch(result);
  const Operand panel =
      list.scratch({result.dtype, {matrices, side, std::min(side, kFactorBlock)}});
  for (std::int64_t first = 0; first < side; first += kFactorBlock) {
    Shader update = block_shader(list, result.dtype, first, side);
    update.input("a", step.inputs[0]);
    update.input("lower", lower);
    update.output("panel", panel);
    std::move(update).launch_each(matrices * (side - first) * std::min(side - first, kFactorBlock),
                                  R"(
  int column = first + i % width, row = first + i / width % (side - first), top = i / width / (side - first) * side;
  C value = 0.5 * a((top + row) * side + column) + 0.5 * conjugate(a((top + column) * side + row));
  for (int k = 0; k < first; ++k) value -= times(lower((top + row) * side + k), conjugate(lower((top + column) * side + k)));
  set_panel(i, value);)",
                                  Width::kOne, static_cast<double>(first + 1));

    Shader factor = block_shader(list, result.dtype, first, side);
    factor.input("panel", panel);
    factor.output("lower", lower);
    std::move(factor).launch_each(matrices * (side - first), R"(
  int matrix = i / (side - first), row = i % (side - first);
  C corner[BLOCK][BLOCK], own[BLOCK];
  for (int j = 0; j < min(width, row + 1); ++j) {
    T pivot = 0.0;
    for (int r = j; r < width; ++r) {
      C value = panel((i - row + r) * width + j);
      for (int k = 0; k < j; ++k) value = less_product(value, corner[r][k], conjugate(corner[j][k]));
      if (r == j) pivot = real_part(value) > 0.0 && !is_inf_T(real_part(value)) ? root_T(real_part(value)) : nan_T();
      corner[r][j] = r == j ? from_real(pivot) : shrunk(value, pivot);
    }
    own[j] = panel(i * width + j);
    for (int k = 0; k < j; ++k) own[j] = less_product(own[j], own[k], conjugate(corner[j][k]));
    own[j] = row == j ? from_real(pivot) : shrunk(own[j], pivot);
    set_lower((matrix * side + first + row) * side + first + j, own[j]);
  })",
                                  Width::kOne, kFactorBlock * kFactorBlock);
  }
  Shader finish = block_shader(list, result.dtype, 0, side);
  finish.input("lower", lower);
  finish.output("result", step.results[0]);
  finish.output("failed", step.results[1]);
  std::move(finish).launch_each(result.count(), R"(
  int column = i % side, row = i / side % side, matrix = i / side / side;
  bool has_failed = is_nan_T(real_part(lower((matrix + 1) * side * side - 1)));
  set_result(i, has_failed || column > row ? from_real(T(row == column)) : lower(i));
  if (row == 0 && column == 0) set_failed(matrix, uint(has_failed));)");
}

// Rows and columns stay where they are, and only their orders change. A column keeps its values
// below the pivot, which the last launch divides as it puts everything in order.
class LuLaunches {
 public:
  LuLaunches(LaunchList& list, const Step& step)
      : list_(list),
        step_(step),
        height_(step.inputs[0].layout.shape[-2]),
        width_(step.inputs[0].layout.shape[-1]),
        matrices_(step.results[3].layout.count()),
        work_(list.scratch(step.inputs[0].layout)) {}

  void add() {
    add_copy(list_, step_.inputs[0], work_);
    add_start();
    for (std::int64_t k = 0; k < std::min(height_, width_); ++k) {
      add_pivot(k);
      add_clearing(k);
    }
    Shader finish = shader_at(0);
    finish.output("result", step_.results[0]);
    std::move(finish).launch_each(work_.layout.count(), R"(
  int column = i % width, row = i / width % height, matrix = i / width / height;
  C value = work(place(matrix, row, column));
  C pivot = column < row ? work(place(matrix, column, column)) : C(0.0);
  set_result(i, pivot == C(0.0) ? value : over(value, pivot));)");
  }

 private:
  Shader shader_at(std::int64_t k) const {
    Shader shader = inexact_shader(list_, work_.layout.dtype);
    shader.input("work", work_);
    shader.input("rows", step_.results[1]);
    shader.input("columns", step_.results[2]);
    shader.integers({{"height", height_}, {"width", width_}, {"k", k}});
    shader.declare(R"(
int place(int matrix, int row, int column) {
  return (matrix * height + rows(matrix * height + row)) * width + columns(matrix * width + column);
})");
    return shader;
  }

  void declare_orders(Shader& shader) const {
    shader.output("new_rows", step_.results[1]);
    shader.output("new_columns", step_.results[2]);
    shader.output("new_parity", step_.results[3]);
    shader.integer("matrices", matrices_);
  }

  void add_start() const {
    Shader shader(list_, DType::kI32);
    declare_orders(shader);
    shader.integers({{"height", height_}, {"width", width_}});
    std::move(shader).launch_each(matrices_ * std::max<std::int64_t>({height_, width_, 1}), R"(
  if (i < matrices * height) set_new_rows(i, i % height);
  if (i < matrices * width) set_new_columns(i, i % width);
  if (i < matrices) set_new_parity(i, 1);)");
  }

  // A team searches each matrix, down each column in turn.
  void add_pivot(std::int64_t k) const {
    const std::int64_t candidates = (height_ - k) * (step_.attributes.flag(0) ? width_ - k : 1);
    const std::int64_t size = lanes_for(candidates);
    Shader shader = shader_at(k);
    declare_orders(shader);
    shader.input("parity", step_.results[3]);
    shader.integer("candidates", candidates);
    shader.teams(size);
    shader.declare("shared int shared_places[THREADS];");
    std::move(shader).launch(divide_up(matrices_, kThreads / size),
                             static_cast<double>(matrices_ * candidates) * 3 * kElementWork, R"(
  int matrix = group * teams + team, best = 0;
  T largest = -1.0;
  for (int c = member; matrix < matrices && c < candidates; c += team_size) {
    T size = size_of(work(place(matrix, k + c % (height - k), k + c / (height - k))));
    if (size > largest) { largest = size; best = c; }
  }
  shared_values[thread] = largest;
  shared_places[thread] = best;
  barrier();
  if (member > 0 || matrix >= matrices) return;
  for (int other = thread + 1; other < thread + team_size; ++other) {
    if (shared_values[other] > largest || (shared_values[other] == largest && shared_places[other] < best)) {
      largest = shared_values[other];
      best = shared_places[other];
    }
  }
  ivec2 here = ivec2(matrix * height + k, matrix * width + k), there = here + ivec2(best % (height - k), best / (height - k));
  ivec4 old = ivec4(rows(here.x), columns(here.y), rows(there.x), columns(there.y));
  set_new_rows(here.x, old.z);
  set_new_rows(there.x, old.x);
  set_new_columns(here.y, old.w);
  set_new_columns(there.y, old.y);
  if ((here.x != there.x) != (here.y != there.y)) set_new_parity(matrix, -parity(matrix));)");
  }

  void add_clearing(std::int64_t k) const {
    const std::int64_t threads = divide_up(width_ - k - 1, kFactorBlock);
    Shader shader = shader_at(k);
    shader.output("new_work", work_);
    shader.integer("threads", threads);
    std::move(shader).launch_each(matrices_ * (height_ - k - 1) * threads, R"(
  int row = k + 1 + i / threads % (height - k - 1), matrix = i / threads / (height - k - 1);
  C pivot = work(place(matrix, k, k));
  if (pivot == C(0.0)) return;
  C factor = over(work(place(matrix, row, k)), pivot);
  for (int column = k + 1 + i % threads; column < width; column += threads) {
    int at = place(matrix, row, column);
    set_new_work(at, less_product(work(at), factor, work(place(matrix, k, column))));
  })",
                                  Width::kOne, kFactorBlock);
  }

  LaunchList& list_;
  const Step& step_;
  std::int64_t height_;
  std::int64_t width_;
  std::int64_t matrices_;
  Operand work_;
};

// The position of the first bool that is true, or of the last one.
Operand add_first_failure(LaunchList& list, const Operand& failed) {
  Operand first = list.scratch({DType::kI32, {}});
  const std::int64_t count = failed.layout.count();
  Shader start(list, DType::kI32);
  start.output("result", first);
  start.integer("last", count - 1);
  std::move(start).launch_each(1, "\n  set_result(0, last);");
  Shader search(list, DType::kI32);
  search.input("failed", failed);
  search.input("so_far", first);
  search.output("result", first);
  std::move(search).launch_each(count - 1, R"(
  if (failed(i) != 0u) atomicMin(Words(result_address).at[0], uint(i));)");
  return first;
}

// The fault record gets the matrix, the fault, the rank and the op, and then the shape. Where that
// has more axes than there is room for, the first ones count as one.
void add_matrix_check(LaunchList& list, const FusedStep& step) {
  const Operand& failed = step.inputs[0];
  Shape shape = joined({failed.layout.shape, repeated(2, step.attributes.integer(1))});
  if (std::ssize(shape) > kMostFaultAxes)
    shape = flatten_shape(shape, 0, std::ssize(shape) - kMostFaultAxes);
  Shader shader(list, DType::kI32);
  shader.may_fail();
  if (failed.layout.count() > 1) {
    shader.input("first", add_first_failure(list, failed));
  } else {
    shader.declare("int first(int i) { return 0; }");
  }
  shader.input("failed", failed);
  shader.output("result", step.results[0]);
  shader.integers({{"matrices", failed.layout.count()},
                   {"fault", step.attributes.integer(0)},
                   {"rank", std::ssize(shape)},
                   {"op", static_cast<std::int64_t>(step.op->index()) + 1}});
  std::string body = R"(
  set_result(0, 1u);
  if (matrices == 0 || failed(first(0)) == 0u || atomicCompSwap(FAULT.at[3], 0u, uint(op)) != 0u) return;
  FAULT.at[0] = uint(first(0));
  FAULT.at[1] = uint(fault);
  FAULT.at[2] = uint(rank);)";
  for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    shader.integer(to_text("extent", axis), shape[axis]);
    body += to_text("\n  FAULT.at[", 4 + axis, "] = uint(extent", axis, ");");
  }
  std::move(shader).launch_each(1, body);
}

}  // namespace

void add_factor_kernels(KernelTable& table) {
  table[kSolveTriangular] = {add_triangular_solve};
  table[kCholesky] = {add_cholesky};
  table[kLu] = {[](LaunchList& list, const FusedStep& step) {
    if (!try_small_lu(list, step)) LuLaunches(list, step).add();
  }};
  table[kCheckMatrices] = {add_matrix_check};
}

}  // namespace reel::internal::vulkan
