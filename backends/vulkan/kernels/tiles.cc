// The shader of a contraction. A workgroup brings a slice of each factor into shared memory, and
// multiplies those while its loads of the next slices are under way.

#include "reel/backends/vulkan/kernels/tiles.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"

namespace reel::internal::vulkan {
namespace {

// How a thread brings in its part of a factor, whose name stands for X. It takes quads that lie
// together in memory: ALONG the depth or across the lines. All are at one depth, so it finds where
// that is once for each slice, and where its lines are once for all. What lies outside is loaded
// from offset 0 and then dropped, so that no branch comes between the loads.
constexpr std::string_view kFactor = R"(
const int X_quads = (EXTENT + kLinesAtOnce - 1) / kLinesAtOnce, X_loads = IS_VECTOR ? 1 : 4;
ivec3 X_starts[X_quads][X_loads];
bool X_inside[X_quads][X_loads];
int X_own_line() { return ALONG ? thread / (kDeep / 4) : thread % (THREADS / kDeep) * 4; }
int X_own_depth() { return ALONG ? thread % (kDeep / 4) * 4 : thread / (THREADS / kDeep); }
#define X_EACH_QUAD [[unroll]] for (int q = 0; q < X_quads; ++q)
#define X_EACH_LOAD [[unroll]] for (int n = 0; n < X_loads; ++n)
void X_begin(int matrix, int first, int count) {
  X_EACH_QUAD X_EACH_LOAD {
    int line = min(first + X_own_line() + q * kLinesAtOnce + (ALONG ? 0 : n), count - (IS_VECTOR && !ALONG ? 4 : 1));
    X_starts[q][n] = X_ORIGIN + X_matrix(matrix) + X_line(X_PICKED_LINE(line));
  }
}
void X_fetch(int front, int end) {
  X_EACH_LOAD {
    int k = front + X_own_depth() + (ALONG ? n : 0);
    ivec3 further = X_depth(PICKED_DEPTH(k));
    X_EACH_QUAD {
      ivec3 at = X_starts[q][n] + further;
      X_inside[q][n] = X_IS_INSIDE(k < end, at);
      X_HELD(q, n) = X_at(X_inside[q][n] ? at.x : 0);
    }
  }
}
void X_stage() {
  X_EACH_QUAD {
    int line = X_own_line(), further = q * kLinesAtOnce, k = X_own_depth();
    Packed_T quad = X_taken(q);
    if (EXTENT < kLinesAtOnce && line >= EXTENT) return;
    STAGE
  }
})";

constexpr std::string_view kHeldVectors = R"(
Packed_T X_held[(EXTENT + kLinesAtOnce - 1) / kLinesAtOnce];
#define X_HELD(q, n) X_held[q]
#define X_taken(q) (X_inside[q][0] ? X_held[q] : Packed_T(0)))";

constexpr std::string_view kHeldElements = R"(
T4 X_held[(EXTENT + kLinesAtOnce - 1) / kLinesAtOnce];
#define X_HELD(q, n) X_held[q][n]
#define X_taken(q) packed_T(mix(T4(0), X_held[q], bvec4(X_inside[q][0], X_inside[q][1], X_inside[q][2], X_inside[q][3]))))";

// The plain kernel keeps a slice with its lines in quads. One more spreads it over the banks.
constexpr std::string_view kPlainStage = R"(
    if (ALONG) {
      [[unroll]] for (int n = 0; n < 4; ++n) X_slice[k + n][(line >> 2) + further / 4][line & 3] = widened_T(quad)[n];
    } else {
      X_slice[k][(line >> 2) + further / 4] = widened_T(quad);
    })";

// A thread's quads are spread through the tile, so that neighbours read neighbouring ones.
constexpr std::string_view kPlainSums = R"(
const int kRowQuads = kHeldRows / 4, kColumnQuads = kHeldColumns / 4;
const int kThreadsDown = kHigh / kHeldRows, kThreadsAcross = kWide / kHeldColumns;
T4 sums[kHeldRows * kColumnQuads];
#define EACH_SUM [[unroll]] for (int m = 0; m < kHeldRows * kColumnQuads; ++m)
void clear_sums() { EACH_SUM sums[m] = T4(0); }
void multiply() {
  [[$2]] for (int k = 0; k < kDeep; ++k) {
    T4 a[kRowQuads], b[kColumnQuads];
    [[unroll]] for (int r = 0; r < kRowQuads; ++r) a[r] = a_slice[k][thread / kThreadsAcross + r * kThreadsDown];
    [[unroll]] for (int c = 0; c < kColumnQuads; ++c) b[c] = b_slice[k][thread % kThreadsAcross + c * kThreadsAcross];
    EACH_SUM {
      T4 left = T4(a[m / kColumnQuads / 4][m / kColumnQuads % 4]), right = b[m % kColumnQuads];
      precise T4 sum = $0;
      sums[m] = sum;
    }
  }
}
#define DELIVER_SUMS \
  [[$1]] for (int n = 0; n < kHeldRows * kColumnQuads; ++n) { \
    T4 quad = sums[0]; \
    EACH_SUM quad = mix(quad, sums[m], bvec4(n == m)); \
    int r = n / kColumnQuads; \
    deliver((thread / kThreadsAcross + r / 4 * kThreadsDown) * 4 + r % 4, (thread % kThreadsAcross + n % kColumnQuads * kThreadsAcross) * 4, quad); \
  })";

// Cooperative matrices load either layout, so a slice is kept as it came, with its halves as bits.
constexpr std::string_view kMatrixStage = R"(
    X_slice[X_place(line, k) + X_place(further, 0)] = quad;)";

// How a thread's part of a matrix is laid out is not known, so the sums leave through shared
// memory.
constexpr std::string_view kMatrixSums = R"(
const int kM = $1, kN = $2, kK = $3, kSubgroup = $4;
const int kDown = kHeldRows / kM, kAcross = kHeldColumns / kN, kMatrixQuads = kM * kN / 4;
#define Sums coopmat<float, gl_ScopeSubgroup, kM, kN, gl_MatrixUseAccumulator>
#define LAYOUT(by_rows) (by_rows ? gl_CooperativeMatrixLayoutRowMajor : gl_CooperativeMatrixLayoutColumnMajor)
#define OWN_TOP (int(gl_SubgroupID) / (kWide / kHeldColumns) * kHeldRows)
#define OWN_LEFT (int(gl_SubgroupID) % (kWide / kHeldColumns) * kHeldColumns)
Sums sums[kDown * kAcross];
shared vec4 outgoing[THREADS / kSubgroup * kMatrixQuads];
#define EACH_SUM [[unroll]] for (int m = 0; m < kDown * kAcross; ++m)
void clear_sums() { EACH_SUM sums[m] = Sums(0.0); }
void multiply() {
  [[unroll]] for (int k = 0; k < kDeep; k += kK) {
    coopmat<$0, gl_ScopeSubgroup, kM, kK, gl_MatrixUseA> a[kDown];
    coopmat<$0, gl_ScopeSubgroup, kK, kN, gl_MatrixUseB> b[kAcross];
    [[unroll]] for (int r = 0; r < kDown; ++r) coopMatLoad(a[r], a_slice, a_place(OWN_TOP + r * kM, k), a_stride, LAYOUT(a_along));
    [[unroll]] for (int c = 0; c < kAcross; ++c) coopMatLoad(b[c], b_slice, b_place(OWN_LEFT + c * kN, k), b_stride, LAYOUT(!b_along));
    EACH_SUM sums[m] = coopMatMulAdd(a[m / kAcross], b[m % kAcross], sums[m]);
  }
}
#define DELIVER_SUMS \
  [[dont_unroll]] for (int n = 0; n < kDown * kAcross; ++n) { \
    int own = int(gl_SubgroupID) * kMatrixQuads; \
    EACH_SUM if (n == m) coopMatStore(sums[m], outgoing, own, kN / 4, LAYOUT(true)); \
    barrier(); \
    for (int q = int(gl_SubgroupInvocationID); q < kMatrixQuads; q += kSubgroup) \
      deliver(OWN_TOP + n / kAcross * kM + q / (kN / 4), OWN_LEFT + n % kAcross * kN + q % (kN / 4) * 4, outgoing[own + q]); \
    barrier(); \
  })";

constexpr std::string_view kMatrixSlice = R"(
const bool X_along = ALONG;
const int X_stride = (ALONG ? kDeep : EXTENT) / 4 + 2;
shared uvec2 X_slice[(ALONG ? EXTENT : kDeep) * X_stride];
int X_place(int line, int k) { return ALONG ? line * X_stride + k / 4 : k * X_stride + line / 4; })";

constexpr std::string_view kDepthLoop = R"(
  int span = (over_splits(max(depth - 1, 0)) / $0 + 1) * $0;
  int front = split * span, end = front + min(depth - front, span);
  if (front < end) {
    a_begin(matrix, top, rows);
    b_begin(matrix, left, columns);
    a_fetch(front, end);
    b_fetch(front, end);
    for (; front < end; front += kDeep) {
      a_stage();
      b_stage();
      barrier();
      a_fetch(front + kDeep, end);
      b_fetch(front + kDeep, end);
      multiply();
      barrier();
    }
  })";

constexpr std::string_view kTileBody = R"(
  int rest = over_column_tiles(group);
  left = (group - rest * column_tiles) * kWide;
  top = (rest - over_row_tiles(rest) * row_tiles) * kHigh;
  rest = over_row_tiles(rest);
  int split = over_matrices(rest), matrix = rest - split * matrices;$0
  if (top >= rows) return;
  clear_sums();$1
  corner = first_place + split * split_stride + to_matrix(matrix);
  DELIVER_SUMS)";

// Whether loads that follow this axis come nearer to one another than those that follow that.
bool is_closer(const AxisList& one, const AxisList& other) {
  const auto distance = [](const AxisList& axes) {
    const Axis& last = axes.axes().back();
    return last.step == 0 ? std::numeric_limits<std::int64_t>::max() : std::abs(last.step);
  };
  return distance(one) <= distance(other);
}

class TileShader {
 public:
  TileShader(LaunchList& list, const Contraction& part, const Method& method, DType summed)
      : shader_(list, summed, method.threads(list.features)), part_(part), method_(method) {
    const Tile& tile = method.tile;
    shader_.declare(absl::Substitute(
        "const int kHigh = $0, kWide = $1, kDeep = $2, kHeldRows = $3, kHeldColumns = $4;\n"
        "const int kLinesAtOnce = 4 * THREADS / kDeep;\nint top, left, corner;",
        tile.rows, tile.columns, tile.depth, tile.held_rows, tile.held_columns));
    shader_.integers(
        {{"rows", part.rows.count()}, {"columns", part.columns.count()}, {"depth", part.depth()}});
    shader_.divisor("matrices", part.matrices.count());
    shader_.divisor("row_tiles", row_tiles());
    shader_.divisor("column_tiles", column_tiles());
    shader_.divisor("splits", method.splits);
    declare_selection();
    declare_factor("a", part.a, "kHigh", picks(/*rows=*/true));
    declare_factor("b", part.b, "kWide", /*has_picked_lines=*/false);
  }

  void launch(const Finish& finish, std::int64_t stride) && {
    shader_.read_words_at_use();
    declare_delivery(finish, stride);
    const Features& features = shader_.list().features;
    if (const MatrixShape* shape = method_.matrices) {
      shader_.declare(
          absl::Substitute(kMatrixSums, shape->dtype == DType::kF16 ? "float16_t" : "bfloat16_t",
                           shape->rows, shape->columns, shape->depth, features.subgroup_size));
    } else {
      shader_.declare(absl::Substitute(
          kPlainSums,
          is_floating(shader_.dtype()) ? "fma(left, right, sums[m])" : "left * right + sums[m]",
          unrolling(finish.is_light() && is_in_quads(stride)), unrolling(true)));
    }
    const std::int64_t tiles = part_.matrices.count() * row_tiles() * column_tiles();
    // An expert is taken to have up to four times its share.
    const double share = part_.selection ? std::min(4 * part_.selection->share, 1.0) : 1;
    const double sums =
        static_cast<double>(tiles) * method_.tile.rows * method_.tile.columns * share;
    const double each_finish = finish.work() / static_cast<double>(finish.type().count());
    std::move(shader_).launch(
        tiles * method_.splits,
        sums * (2 * static_cast<double>(part_.depth()) +
                each_finish * static_cast<double>(method_.splits)),
        absl::Substitute(kTileBody, selecting_,
                         part_.depth() > 0 ? absl::Substitute(kDepthLoop, kSplitGranule) : ""));
  }

 private:
  std::int64_t row_tiles() const { return divide_up(part_.rows.count(), method_.tile.rows); }
  std::int64_t column_tiles() const {
    return divide_up(part_.columns.count(), method_.tile.columns);
  }
  const char* unrolling(bool gains) const {
    return gains && !shader_.list().features.is_software ? "unroll" : "dont_unroll";
  }
  bool picks(bool rows) const { return part_.selection && part_.selection->is_of_rows == rows; }

  void declare_selection() {
    if (const std::optional<Selection>& selection = part_.selection) {
      shader_.input_by_offset("order", selection->order);
      shader_.input_by_offset("starts", selection->starts);
      shader_.integer("number", selection->number);
      shader_.declare("int first_picked;\nint picked(int i) { return order(first_picked + i); }");
      selecting_ = absl::StrCat("\n  first_picked = starts(number);\n  ",
                                selection->is_of_rows ? "rows" : "depth",
                                " = starts(number + 1) - first_picked;");
    }
    shader_.declare(absl::StrCat("#define PICKED_ROW(i) ", picks(/*rows=*/true) ? "picked(i)" : "i",
                                 "\n#define PICKED_DEPTH(k) ",
                                 picks(/*rows=*/false) ? "picked(min(k, end - 1))" : "k"));
  }

  void declare_factor(const std::string& name, const Factor& factor, std::string_view extent,
                      bool has_picked_lines) {
    const bool along = !picks(/*rows=*/false) && is_closer(factor.depths, factor.lines);
    const bool is_vector =
        (along ? factor.depths : factor.lines).runs_in_quads() &&
        (along ? factor.lines : factor.depths).keeps_quads() && factor.matrices.keeps_quads() &&
        (along || !has_picked_lines) &&
        (factor.format != nullptr || shader_.list().starts_quad(factor.operand)) &&
        (!factor.bounds || factor.bounds->offset % 4 == 0);
    if (factor.format != nullptr) {
      declare_blocks(shader_, name + "_at", factor.operand, *factor.format);
    } else {
      declare_source(shader_, name + "_at", factor.operand, factor.prologue,
                     is_vector ? Width::kQuad : Width::kOne);
    }
    shader_.image_locator(name + "_matrix", factor.matrices);
    shader_.image_locator(name + "_line", factor.lines);
    shader_.image_locator(name + "_depth", factor.depths);
    std::string text =
        absl::StrCat("#define X_PICKED_LINE(i) ", has_picked_lines ? "picked(i)" : "i");
    if (const std::optional<Bounds>& bounds = factor.bounds) {
      shader_.integers({{"image_height", bounds->height},
                        {"image_width", bounds->width},
                        {"image_offset", bounds->offset},
                        {"image_top", bounds->top},
                        {"image_left", bounds->left}});
      text += R"(
#define X_ORIGIN ivec3(image_offset, image_top, image_left)
#define X_IS_INSIDE(is_given, at) all(bvec3(is_given, lessThan(uvec2(at.yz), uvec2(image_height, image_width)))))";
    } else {
      text += "\n#define X_ORIGIN ivec3(0)\n#define X_IS_INSIDE(is_given, at) is_given";
    }
    const bool has_matrices = method_.matrices != nullptr;
    const std::string slice =
        has_matrices ? std::string(kMatrixSlice)
                     : instantiate("\nshared T4 X_slice[kDeep][EXTENT / 4 + 1];", shader_.dtype());
    absl::StrAppend(
        &text, slice, is_vector ? kHeldVectors : kHeldElements,
        absl::StrReplaceAll(kFactor, {{"STAGE", has_matrices ? kMatrixStage : kPlainStage}}));
    shader_.declare(absl::StrReplaceAll(text, {{"X_", name + "_"},
                                               {"EXTENT", extent},
                                               {"ALONG", along ? "true" : "false"},
                                               {"IS_VECTOR", is_vector ? "true" : "false"}}),
                    factor.format != nullptr ? DType::kF32 : factor.operand.layout.dtype);
  }

  bool is_in_quads(std::int64_t stride) const {
    return part_.columns.runs_in_quads() && part_.rows.keeps_quads() &&
           part_.matrices.keeps_quads() && part_.first % 4 == 0 && stride % 4 == 0;
  }

  // `deliver(r, c, quad)` takes four sums of one row of the tile.
  void declare_delivery(const Finish& finish, std::int64_t stride) {
    finish.declare(shader_, is_in_quads(stride) ? Width::kQuad : Width::kOne);
    shader_.integers({{"first_place", part_.first}, {"split_stride", stride}});
    shader_.locator("to_matrix", part_.matrices);
    shader_.locator("to_row", part_.rows);
    shader_.locator("to_column", part_.columns);
    shader_.declare(absl::Substitute(R"(
void deliver(int r, int c, T4 quad) {
  int column = left + c;
  if (top + r >= rows || column >= columns) return;
  int start = corner + to_row(PICKED_ROW(top + r));$0$1
})",
                                     item_size(shader_.dtype()) == 1 ? R"(
  quad = unpacked_T(packed_T(quad));)"
                                                                     : "",
                                     is_in_quads(stride) ? R"(
  finish(start + to_column(column), quad);)"
                                                         : R"(
  [[dont_unroll]] for (int n = min(columns - column, 4); n > 0; --n, quad = quad.yzwx) finish(start + to_column(column++), quad.x);)"));
  }

  Shader shader_;
  const Contraction& part_;
  const Method& method_;
  std::string selecting_;  // The statements that find how many rows or depths are picked.
};

}  // namespace

std::int64_t Method::threads(const Features& features) const {
  const int holders = tile.rows / tile.held_rows * (tile.columns / tile.held_columns);
  return matrices != nullptr ? holders * features.subgroup_size : holders;
}

std::int64_t Method::shared_bytes(DType summed, const Features& features) const {
  if (matrices == nullptr)
    return tile.depth * (tile.rows + tile.columns + 8) *
           std::max<std::int64_t>(item_size(summed), 4);
  const std::int64_t subgroups = threads(features) / features.subgroup_size;
  return (tile.depth + 8) * (tile.rows + tile.columns + 16) * 2 +
         subgroups * matrices->rows * matrices->columns * 4;
}

void add_tiles(LaunchList& list, const Contraction& part, const Method& method,
               const Finish& finish, std::int64_t stride) {
  TileShader(list, part, method, finish.type().dtype).launch(finish, stride);
}

}  // namespace reel::internal::vulkan
