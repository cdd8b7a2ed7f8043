// Batches of matrices of up to 8 by 8, with a thread to each. Their sides are constants of the
// shader, so that a driver can keep a matrix in registers.

#include "reel/backends/vulkan/codegen/inexact.h"
#include "reel/backends/vulkan/kernels/kernels.h"
#include "reel/core/ir/primitives.h"

namespace reel::internal::vulkan {
namespace {

bool fits_a_thread(const TensorType& type) {
  const auto [shorter, longer] = std::minmax(type.shape[-2], type.shape[-1]);
  return !is_half(type.dtype) && shorter > 0 && longer <= kSmallSide;
}

// A shader with the first input as `a`, and room for one of its matrices in `m`.
Shader small_shader(LaunchList& list, const Step& step) {
  const Layout& a = step.inputs[0].layout;
  Shader shader = inexact_shader(list, a.dtype);
  shader.input("a", step.inputs[0]);
  shader.declare(to_text("#define HEIGHT ", a.shape[-2], "\n#define WIDTH ", a.shape[-1], R"(
#define EACH_ELEMENT for (int r = 0; r < HEIGHT; ++r) for (int c = 0; c < WIDTH; ++c)
#define SWAP(type, x, y) { type held = x; x = y; y = held; }
C m[HEIGHT][WIDTH];)"));
  return shader;
}

void launch_for_each_matrix(Shader&& shader, const Step& step, std::string_view body,
                            double sweeps = 1) {
  const Layout& a = step.inputs[0].layout;
  const std::int64_t size = a.shape[-2] * a.shape[-1];
  std::move(shader).launch_each(a.count() / size, body, Width::kOne,
                                sweeps * static_cast<double>(size));
}

// `eliminate(i, full)` leaves both factors of matrix i in `m`, and gives the sign of the two
// orders.
constexpr std::string_view kSmallElimination = R"(
int rows[HEIGHT], columns[WIDTH];
int eliminate(int i, bool full) {
  EACH_ELEMENT { m[r][c] = a((i * HEIGHT + r) * WIDTH + c); rows[r] = r; columns[c] = c; }
  int parity = 1;
  for (int k = 0; k < min(HEIGHT, WIDTH); ++k) {
    ivec2 best = ivec2(k);
    T largest = -1.0;
    for (int c = k; c < (full ? WIDTH : k + 1); ++c) for (int r = k; r < HEIGHT; ++r) {
      if (size_of(m[r][c]) > largest) { largest = size_of(m[r][c]); best = ivec2(r, c); }
    }
    for (int r = k + 1; r < HEIGHT; ++r) if (r == best.x) {
      for (int c = 0; c < WIDTH; ++c) SWAP(C, m[k][c], m[r][c])
      SWAP(int, rows[k], rows[r])
      parity = -parity;
    }
    for (int c = k + 1; full && c < WIDTH; ++c) if (c == best.y) {
      for (int r = 0; r < HEIGHT; ++r) SWAP(C, m[r][k], m[r][c])
      SWAP(int, columns[k], columns[c])
      parity = -parity;
    }
    for (int r = k + 1; largest > 0.0 && r < HEIGHT; ++r) {
      m[r][k] = over(m[r][k], m[k][k]);
      for (int c = k + 1; c < WIDTH; ++c) m[r][c] = less_product(m[r][c], m[r][k], m[k][c]);
    }
  }
  return parity;
})";

void add_small_solve(LaunchList& list, const FusedStep& step) {
  Shader shader = small_shader(list, step);
  shader.input("b", step.inputs[1]);
  shader.output("result", step.results[0]);
  shader.output("failed", step.results[1]);
  shader.integer("sides", step.inputs[1].layout.shape[-1]);
  shader.declare(kSmallElimination);
  shader.declare(
      to_text("const bool kIsAdjoint = ", step.attributes.flag(0) ? "true" : "false", R"(;
C factor(int r, int c) { return kIsAdjoint ? conjugate(m[c][r]) : m[r][c]; })"));
  launch_for_each_matrix(std::move(shader), step, R"(
  eliminate(i, false);
  bool is_singular = false;
  for (int k = 0; k < WIDTH; ++k) is_singular = is_singular || m[k][k] == C(0.0);
  set_failed(i, uint(is_singular));
  for (int side = 0; side < sides; ++side) {
    C x[WIDTH];
    for (int r = 0; r < WIDTH; ++r) {
      x[r] = b((i * WIDTH + (kIsAdjoint ? r : rows[r])) * sides + side);
      for (int c = 0; c < r; ++c) x[r] -= times(factor(r, c), x[c]);
      if (kIsAdjoint) x[r] = over(x[r], factor(r, r));
    }
    for (int r = WIDTH - 1; r >= 0; --r) {
      for (int c = r + 1; c < WIDTH; ++c) x[r] -= times(factor(r, c), x[c]);
      if (!kIsAdjoint) x[r] = over(x[r], factor(r, r));
      set_result((i * WIDTH + (kIsAdjoint ? rows[r] : r)) * sides + side, is_singular ? C(0.0) : x[r]);
    }
  })");
}

// Jacobi's method, on the matrix scaled by a power of two. Each value then finds its rank by
// counting.
void add_small_eigh(LaunchList& list, const FusedStep& step) {
  Shader shader = small_shader(list, step);
  shader.output("values", step.results[0]);
  if (step.attributes.flag(0)) {
    shader.output("vectors", step.results[1]);
  } else {
    shader.declare("void set_vectors(int i, T x) {}");
  }
  shader.declare(R"(
void rotate(inout T x, inout T y, T cosine, T sine) { T old = x; x = cosine * x - sine * y; y = sine * old + cosine * y; })");
  launch_for_each_matrix(std::move(shader), step, R"(
  T v[HEIGHT][WIDTH], largest = 0.0;
  EACH_ELEMENT {
    m[r][c] = 0.5 * a((i * HEIGHT + r) * WIDTH + c) + 0.5 * a((i * HEIGHT + c) * WIDTH + r);
    v[r][c] = T(r == c);
    largest = max(largest, size_of(m[r][c]));
  }
  int twos = exponent_T(largest);
  EACH_ELEMENT m[r][c] = scaled_T(m[r][c], -twos);
  bool is_finite = !is_inf_T(largest), goes_on = is_finite;
  for (int sweep = 0; sweep < 30 && goes_on; ++sweep) {
    goes_on = false;
    for (int p = 0; p < WIDTH; ++p) for (int q = p + 1; q < WIDTH; ++q) {
      T coupling = m[p][q], gap = 0.5 * (m[q][q] - m[p][p]);
      if (!(abs(coupling) > 0.25 * ulp_T())) continue;
      goes_on = true;
      T span = abs(gap) + root_T(gap * gap + coupling * coupling);
      T tangent = divide_T(coupling, gap < 0.0 ? -span : span), cosine = divide_T(1.0, root_T(1.0 + tangent * tangent));
      for (int k = 0; k < WIDTH; ++k) {
        rotate(v[k][p], v[k][q], cosine, tangent * cosine);
        if (k == p || k == q) continue;
        rotate(m[k][p], m[k][q], cosine, tangent * cosine);
        m[p][k] = m[k][p];
        m[q][k] = m[k][q];
      }
      m[p][p] -= tangent * coupling;
      m[q][q] += tangent * coupling;
      m[p][q] = m[q][p] = 0.0;
    }
  }
  for (int c = 0; c < WIDTH; ++c) {
    int rank = 0;
    for (int k = 0; k < WIDTH; ++k) rank += int(is_finite && m[k][k] != m[c][c] ? m[k][k] < m[c][c] : k < c);
    set_values(i * WIDTH + rank, is_finite ? scaled_T(m[c][c], twos) : nan_T());
    for (int r = 0; r < HEIGHT; ++r) set_vectors((i * HEIGHT + r) * WIDTH + rank, is_finite ? v[r][c] : nan_T());
  })",
                         /*sweeps=*/8);
}

}  // namespace

bool try_small_lu(LaunchList& list, const Step& step) {
  if (!fits_a_thread(step.inputs[0].layout)) return false;
  Shader shader = small_shader(list, step);
  shader.output("result", step.results[0]);
  shader.output("row_order", step.results[1]);
  shader.output("column_order", step.results[2]);
  shader.output("parity", step.results[3]);
  shader.declare(kSmallElimination);
  launch_for_each_matrix(
      std::move(shader), step,
      to_text("\n  set_parity(i, eliminate(i, ", step.attributes.flag(0) ? "true" : "false", R"());
  EACH_ELEMENT set_result((i * HEIGHT + r) * WIDTH + c, m[r][c]);
  for (int r = 0; r < HEIGHT; ++r) set_row_order(i * HEIGHT + r, rows[r]);
  for (int c = 0; c < WIDTH; ++c) set_column_order(i * WIDTH + c, columns[c]);)"));
  return true;
}

void add_small_matrix_kernels(KernelTable& table) {
  table[kSolve] = {add_small_solve, [](const Call& call, const Features&) {
                     return fits_a_thread(call.type(0)) && fits_a_thread(call.type(1));
                   }};
  table[kEigh] = {add_small_eigh, [](const Call& call, const Features&) {
                    return fits_a_thread(call.type(0)) && !is_complex(call.dtype(0));
                  }};
}

}  // namespace reel::internal::vulkan
