// Attention in tiles, whose scores are never stored. A workgroup owns 64 queries of one head, and
// goes through the keys 32 at a time. The gradient is three launches that compute the scores again:
// one for each query's statistics, one for the queries, and one that owns keys and goes through
// the queries. Where the last two would leave the device idle, workgroups share the turns, and
// their parts are added afterwards. So every sum has one order.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "reel/backends/vulkan/kernels/kernels.h"
#include "reel/core/ir/primitives.h"
#include "reel/core/ops/nn/attention_ops.h"

namespace reel::internal::vulkan {
namespace {

constexpr std::int64_t kOwned = 64;
constexpr std::int64_t kVisited = 32;

// A thread holds the sums for at most this many columns. Further ones go to other workgroups.
constexpr std::int64_t kMostColumns = 128;

// With so few queries a tile is mostly padding, and the formula's scores are no larger than the
// keys.
constexpr std::int64_t kFewQueries = 4;

// The gradient's turns are shared until each core has this many workgroups, but each workgroup
// takes enough of them to pay for the launch that adds the parts.
constexpr std::int64_t kGroupsToACore = 3;
constexpr std::int64_t kFewestTurns = 3;

// Lavapipe, the software driver, ends a shader's loops after 65,535 turns in all.
constexpr std::int64_t kMostTurns = 60'000;

// The loop through a slice. Unrolled whole, it takes a software driver minutes to compile.
constexpr std::string_view kThroughAtOnce = R"(
#define THROUGH(i, count) [[unroll]] for (int i = 0; i < count; ++i))";
constexpr std::string_view kThroughInFours = R"(
#define THROUGH(i, count) [[dont_unroll]] for (int four = 0; four < count; four += 4) [[unroll]] for (int n = 0, i = four; n < 4; ++n, ++i))";

// A thread holds 4 by 4 scores: `[r][c]` is for owned position r of its team's quad, and visited
// position c of its own. The eight members of a team cover the visited ones between them.
constexpr std::string_view kScores = R"(
int part, batch, head, owned, visited, first_column;
shared T4 owned_slice[16 * 17], visited_slice[16][9], shares[32][17];
#define EACH_ROW [[unroll]] for (int r = 0; r < 4; ++r)
#define EACH EACH_ROW [[unroll]] for (int c = 0; c < 4; ++c)
#define QUERY (kOwnsKeys ? visited + member * 4 + c : owned + team * 4 + r)
#define KEY (kOwnsKeys ? owned + team * 4 + r : visited + member * 4 + c)

// The dot products of the owned rows of one tensor with the visited rows of another.
#define DOTS(dots, of_owned, of_visited, size) T4 dots[4]; { \
  EACH_ROW dots[r] = T4(0); \
  for (int front = 0; front < size; front += 16) { \
    int line = thread >> 2, k = (thread & 3) * 4; \
    T4 upper = of_owned(owned + line, front + k), lower = of_owned(owned + line + 32, front + k); \
    T4 other = of_visited(visited + line, front + k); \
    barrier(); \
    EACH_ROW { \
      owned_slice[(k + r) * 17 + (line >> 2)][line & 3] = upper[r]; \
      owned_slice[(k + r) * 17 + (line >> 2) + 8][line & 3] = lower[r]; \
      visited_slice[k + r][line >> 2][line & 3] = other[r]; \
    } \
    barrier(); \
    THROUGH(d, 16) { \
      T4 a = owned_slice[d * 17 + team], b = visited_slice[d][member]; \
      EACH_ROW dots[r] = fma(T4(a[r]), b, dots[r]); \
    } \
  } }

// Adds the visited rows of a tensor to the sums, each in its share. A share of 0 times a NaN is
// NaN, so where keys may be hidden, `drops` leaves out what is not finite.
#define ACCUMULATE(sums, weights, of_visited, drops) { \
  barrier(); \
  EACH_ROW shares[member * 4 + r][team] = T4(weights[0][r], weights[1][r], weights[2][r], weights[3][r]); \
  [[unroll]] for (int j = 0; j < sums.length(); ++j) { \
    int column = first_column + j * 32 + member * 4; \
    T4 upper = of_visited(visited + team, column), lower = of_visited(visited + team + 16, column); \
    if (drops) { upper = finite_part(upper); lower = finite_part(lower); } \
    if (j > 0) barrier(); \
    owned_slice[thread] = upper; \
    owned_slice[thread + 128] = lower; \
    barrier(); \
    THROUGH(p, 32) { \
      T4 a = shares[p][team], b = owned_slice[p * 8 + member]; \
      EACH_ROW sums[j][r] = fma(T4(a[r]), b, sums[j][r]); \
    } \
  } }
#define EACH_SUM(sums) [[unroll]] for (int j = 0; j < sums.length(); ++j) EACH_ROW
#define CLEARED(sums, count) T4 sums[count][4]; EACH_SUM(sums) sums[j][r] = T4(0);
#define STORE(to, sums, factors) EACH_SUM(sums) to(owned + team * 4 + r, first_column + j * 32 + member * 4, sums[j][r] * factors[r]);

T4 finite_part(T4 x) {
  return mix(T4(0), x, lessThan(floatBitsToUint(x) & 0x7FFFFFFFu, uvec4(0x7F800000u)));
}
int row_of(int query) { return (batch * heads + head) * queries + min(query, queries - 1); }

// Makes scores of dot products. That of a key which the query may not see is -inf.
void weigh(inout T4 scores[4]) {
  EACH {
    int query = min(QUERY, queries - 1), key = min(KEY, keys - 1);
    bool sees = QUERY < queries && KEY < (is_causal != 0 ? min(keys, query + 1) : keys);
    T score = scores[r][c] * scale;$0
    scores[r][c] = sees ? score : lowest_T();
  }
}
// Dropout's factor for each of those.
void find_kept(out T4 kept[4]) {$1
})";

// The draw has the shape of the scores, whose count may pass 32 bits. A quad of keys starts
// anywhere in a block of four numbers.
constexpr std::string_view kDropout = R"(
  T4 by_query[4];
  EACH_ROW {
    uint high, low, carry;
    umulExtended(uint(row_of((kOwnsKeys ? visited + member * 4 : owned + team * 4) + r)), uint(keys), high, low);
    low = uaddCarry(low, uint(kOwnsKeys ? owned + team * 4 : visited + member * 4), carry);
    high += carry;
    uvec2 block = uvec2(low >> 2 | high << 30, high >> 2);
    uvec4 words = philox(block, draw(0));
    if ((keys & 3) != 0) {
      uvec4 next = philox(block + uvec2(1u, uint(block.x == ~0u)), draw(0));
      if ((low & 2u) != 0u) { words = uvec4(words.zw, next.xy); next = next.zwxy; }
      if ((low & 1u) != 0u) words = uvec4(words.yzw, next.x);
    }
    by_query[r] = T4(greaterThanEqual(T4(words >> 8) * two_to_T(-24), T4(rate))) * gain;
  }
  EACH kept[r][c] = kOwnsKeys ? by_query[c][r] : by_query[r][c];)";

// The softmax is taken online: when a tile raises a query's peak, what was summed is scaled down.
constexpr std::string_view kOnlineSoftmax = R"(
  T4 peaks = T4(-3.4028234e38), totals = T4(0), means = T4(0);$0
  for (visited = 0; visited < last_key; visited += 32) {
    DOTS(scores, query_row, key_row, depth)
    weigh(scores);
    T4 kept[4], weights[4], shrink;
    find_kept(kept);
    EACH_ROW {
      T peak = peaks[r];
      [[unroll]] for (int c = 0; c < 4; ++c) peak = scores[r][c] > peak ? scores[r][c] : peak;
      peak = team_max(peak);
      shrink[r] = exp_T(peaks[r] - peak);
      peaks[r] = peak;
    }
    totals *= shrink;
    EACH {
      T weight = exp_T(scores[r][c] - peaks[r]);
      totals[r] += weight;
      weights[r][c] = weight * kept[r][c];
    }$1
  }
  T4 factors;
  EACH_ROW {
    T total = team_sum(totals[r]);
    factors[r] = total == 0.0 && may_be_blind != 0 ? 0.0 : divide_T(1.0, total);
  }$2)";

// Leaves the weights that met the values, and the gradients of the dot products.
constexpr std::string_view kSlopes = R"(
    weigh(scores);
    T4 kept[4];
    find_kept(kept);
    EACH {
      T4 known = statistics(row_of(QUERY) * 4);
      bool is_hidden = scores[r][c] == lowest_T();
      T weight = exp_T(scores[r][c] - known.x) * known.y;
      slopes[r][c] = is_hidden ? 0.0 : scale * weight * (slopes[r][c] * kept[r][c] - known.z);
      scores[r][c] = is_hidden ? 0.0 : weight * kept[r][c];
    })";

// A quad of one position's row, with zeros past the ends of the tensor.
constexpr std::string_view kRowInQuads = R"(
T4 $0_row(int position, int column) {
  bool inside = position < $1 && column < $2;
  T4 quad = $0_at(inside ? $0_head($3) + position * $0_down + column : 0);
  return inside ? quad : T4(0);
})";
constexpr std::string_view kRowInElements = R"(
T4 $0_row(int position, int column) {
  T4 quad;
  [[unroll]] for (int n = 0; n < 4; ++n) {
    bool inside = position < $1 && column + n < $2;
    T element = $0_at(inside ? $0_head($3) + position * $0_down + (column + n) * $0_across : 0);
    quad[n] = inside ? element : 0.0;
  }
  return quad;
})";

class AttentionKernel {
 public:
  AttentionKernel(LaunchList& list, const Step& step)
      : list_(list),
        step_(step),
        is_backward_(step.op == &kAttentionBackward),
        extras_(is_backward_, step.inputs.size(),
                [&](std::size_t i) { return step.inputs[i].layout.dtype; }),
        query_(step.inputs[0].layout.shape),
        value_(step.inputs[2].layout.shape) {
    if (!step.attributes.flag(1) && !extras_.mask && !extras_.seen) return;
    // This is NaN for a value that is not finite, which the sums leave out, and otherwise 0.
    spoilt_ = list.scratch({DType::kF32, sub_shape(value_, 0, 3)});
    add_reduction(list, {&kSum, {Shape{3}}, {{&kSubtract, DType::kF32, {0, 0}}}, {step.inputs[2]}},
                  Finish(*spoilt_));
  }

  void add_forward() const {
    Shader shader = shader_for(/*owns_keys=*/false);
    declare_result(shader, "result", step_.results[0], /*is_of_keys=*/false);
    launch(std::move(shader), /*owns_keys=*/false, value_[3],
           absl::Substitute(kOnlineSoftmax, "\n  CLEARED(sums, kValueChunks)", R"(
    EACH_SUM(sums) sums[j][r] *= shrink[r];
    ACCUMULATE(sums, weights, value_row, kHides))",
                            "\n  STORE(set_result_row, sums, factors)"));
  }

  void add_backward() const {
    const Operand statistics = add_statistics();
    add_query_gradient(statistics);
    add_key_gradients(statistics);
  }

 private:
  static constexpr const char* kQueryHead = "batch * heads + head";
  static constexpr const char* kKeyHead = "over_sharers(batch * heads + head)";

  Operand add_statistics() const {
    const Operand statistics = list_.scratch({DType::kF32, {query_[0], query_[2], query_[1], 4}});
    Shader first = shader_for(/*owns_keys=*/false);
    first.output("statistics", statistics, Width::kQuad);
    launch(std::move(first), /*owns_keys=*/false, 1,
           absl::Substitute(kOnlineSoftmax, "", R"(
    DOTS(slopes, incoming_row, value_row, width)
    means *= shrink;
    EACH means[r] += scores[r][c] == lowest_T() ? 0.0 : weights[r][c] * slopes[r][c];)",
                            R"(
  EACH_ROW {
    T4 known = T4(peaks[r], factors[r], team_sum(means[r]) * factors[r], 0.0);
    if (member == 0 && owned + team * 4 + r < queries) set_statistics(row_of(owned + team * 4 + r) * 4, known);
  })"));
    return statistics;
  }

  void add_query_gradient(const Operand& statistics) const {
    const std::int64_t parts =
        parts_for(/*owns_keys=*/false, query_[3], divide_up(value_[1], kVisited));
    const Operand of_query = in_parts(step_.results[0], parts);
    Shader queries = shader_for(/*owns_keys=*/false);
    queries.input("statistics", statistics, Width::kQuad);
    declare_result(queries, "of_query", of_query, /*is_of_keys=*/false);
    launch(std::move(queries), /*owns_keys=*/false, query_[3],
           absl::Substitute(R"(
  CLEARED(sums, kKeyChunks)
  for (visited = part * 32; visited < last_key; visited += parts * 32) {
    DOTS(scores, query_row, key_row, depth)
    DOTS(slopes, incoming_row, value_row, width)$0
    ACCUMULATE(sums, slopes, key_row, kHides)
  }
  STORE(set_of_query_row, sums, T4(1)))",
                            kSlopes),
           parts);
    add_up(of_query, step_.results[0]);
  }

  void add_key_gradients(const Operand& statistics) const {
    const std::int64_t columns = std::max(query_[3], value_[3]);
    const std::int64_t parts = parts_for(/*owns_keys=*/true, columns,
                                         divide_up(query_[1], kVisited) * (query_[2] / value_[2]));
    const Operand of_key = in_parts(step_.results[1], parts);
    const Operand of_value = in_parts(step_.results[2], parts);
    Shader keys = shader_for(/*owns_keys=*/true);
    keys.input("statistics", statistics, Width::kQuad);
    declare_result(keys, "of_key", of_key, /*is_of_keys=*/true);
    declare_result(keys, "of_value", of_value, /*is_of_keys=*/true);
    launch(std::move(keys), /*owns_keys=*/true, columns,
           absl::Substitute(R"(
  CLEARED(key_sums, kKeyChunks)
  CLEARED(value_sums, kValueChunks)
  int first_head = head, first_query = is_causal != 0 ? owned : 0;
  for (int turn = part; first_query + over_sharers(turn) * 32 < queries; turn += parts) {
    head = first_head + turn - over_sharers(turn) * sharers;
    visited = first_query + over_sharers(turn) * 32;
    DOTS(scores, key_row, query_row, depth)
    DOTS(slopes, value_row, incoming_row, width)$0
    ACCUMULATE(value_sums, scores, incoming_row, false)
    ACCUMULATE(key_sums, slopes, query_row, false)
  }
  STORE(set_of_key_row, key_sums, T4(1))
  STORE(set_of_value_row, value_sums, T4(1)))",
                            kSlopes),
           parts);
    add_up(of_key, step_.results[1]);
    add_up(of_value, step_.results[2]);
  }

  std::int64_t groups_for(bool owns_keys, std::int64_t columns) const {
    const Shape& own = owns_keys ? value_ : query_;
    return own[0] * own[2] * divide_up(own[1], kOwned) * divide_up(columns, kMostColumns);
  }

  std::int64_t parts_for(bool owns_keys, std::int64_t columns, std::int64_t turns) const {
    const std::int64_t wanted =
        kGroupsToACore * list_.features.cores / groups_for(owns_keys, columns);
    return std::max<std::int64_t>(std::min(wanted, turns / kFewestTurns), 1);
  }

  // Where a launch leaves the parts of a result, one after another along the batch.
  Operand in_parts(const Operand& result, std::int64_t parts) const {
    if (parts == 1) return result;
    return list_.scratch({DType::kF32, with_extent(result.layout.shape, 0, parts * query_[0])});
  }

  void add_up(const Operand& parts, const Operand& result) const {
    if (parts.buffer != result.buffer) add_parts(list_, parts, Finish(result));
  }

  void declare_rows(Shader& shader, const std::string& name, const Operand& x, bool is_of_keys,
                    std::string_view columns) const {
    const auto& [shape, strides] = std::tie(x.layout.shape, x.layout.strides);
    const bool is_vector =
        AxisList(shape, strides).runs_in_quads() && shape[3] % 4 == 0 && list_.starts_quad(x);
    shader.input_by_offset(name + "_at", x, is_vector ? Width::kQuad : Width::kOne);
    shader.locator(name + "_head", {Axis{shape[0], strides[0]}, Axis{shape[2], strides[2]}});
    shader.integer(name + "_down", strides[1]);
    if (!is_vector) shader.integer(name + "_across", strides[3]);
    shader.declare(absl::Substitute(is_vector ? kRowInQuads : kRowInElements, name,
                                    is_of_keys ? "keys" : "queries", columns,
                                    is_of_keys ? kKeyHead : kQueryHead));
  }

  static void declare_result(Shader& shader, const std::string& name, const Operand& result,
                             bool is_of_keys) {
    const Shape& shape = result.layout.shape;
    const Width width = width_for(shape[3]);
    shader.output(name, result, width);
    shader.integers(
        {{(name + "_heads").c_str(), shape[2]}, {(name + "_columns").c_str(), shape[3]}});
    shader.declare(absl::Substitute(
        R"(
void set_$0_row(int position, int column, T4 quad) {
  if (position >= $1 || column >= $0_columns) return;
  int i = (((part * batches + batch) * $1 + position) * $0_heads + $2) * $0_columns + column;
  $3
})",
        name, is_of_keys ? "keys" : "queries", is_of_keys ? "over_sharers(head)" : "head",
        absl::Substitute(width == Width::kQuad ? "set_$0(i, quad);"
                                               : "EACH_ROW if (column + r < $0_columns) "
                                                 "set_$0(i + r, quad[r]);",
                         name)));
  }

  // Declares `name(query, key)` for an optional input, which is broadcast over the scores.
  void declare_extra(Shader& shader, const std::string& name, const Operand& x) const {
    const Strides strides =
        x.broadcast({query_[0], query_[2], query_[1], value_[1]}).layout.strides;
    shader.input_by_offset(name + "_at", x);
    shader.locator(name + "_head", {Axis{query_[0], strides[0]}, Axis{query_[2], strides[1]}});
    shader.integer(name + "_down", strides[2]);
    shader.integer(name + "_across", strides[3]);
    shader.declare(absl::Substitute(
        "#define $0(query, key) $0_at($0_head($1) + query * $0_down + key * $0_across)", name,
        kQueryHead));
  }

  // The statements that apply what may hide a key.
  std::string declare_hiding(Shader& shader) const {
    std::string text;
    if (spoilt_) {
      shader.input("spoilt", *spoilt_);
      text +=
          "\n    score += spoilt((batch * keys + key) * over_sharers(heads) + over_sharers(head));";
    }
    if (extras_.seen) {
      declare_extra(shader, "seen", step_.inputs[*extras_.seen]);
      text += "\n    sees = all(bvec2(sees, key < seen(query, key)));";
    }
    if (extras_.mask) {
      const Operand& mask = step_.inputs[*extras_.mask];
      declare_extra(shader, "mask", mask);
      text += mask.layout.dtype == DType::kBool
                  ? "\n    sees = all(bvec2(sees, mask(query, key) != 0u));"
                  : "\n    T term = mask(query, key);\n    sees = sees && term != lowest_T();\n    "
                    "score += term;";
    }
    return text;
  }

  Shader shader_for(bool owns_keys) const {
    Shader shader(list_, DType::kF32);
    shader.integers({{"heads", query_[2]},
                     {"queries", query_[1]},
                     {"keys", value_[1]},
                     {"depth", query_[3]},
                     {"width", value_[3]},
                     {"is_causal", step_.attributes.flag(1) ? 1 : 0},
                     {"may_be_blind", extras_.mask || extras_.seen ? 1 : 0}});
    shader.divisor("batches", query_[0]);
    shader.divisor("sharers", query_[2] / value_[2]);
    shader.number("scale", step_.attributes.real(0), DType::kF32);
    shader.teams(8);
    shader.team_merge("team_sum", kAdd);
    shader.team_merge("team_max", kMaximum);
    const auto chunks = [](std::int64_t size) {
      return divide_up(std::min(size, kMostColumns), 32);
    };
    shader.declare(absl::Substitute(
        "const bool kOwnsKeys = $0, kHides = $1;\nconst int kKeyChunks = $2, kValueChunks = $3;",
        owns_keys, spoilt_.has_value(), chunks(query_[3]), chunks(value_[3])));
    shader.declare(list_.features.is_software ? kThroughInFours : kThroughAtOnce);
    const std::string hiding = declare_hiding(shader);
    if (extras_.draw) {
      const double rate = step_.attributes.real(2);
      shader.input("draw", step_.inputs[*extras_.draw], Width::kQuad);
      shader.number("rate", rate, DType::kF32);
      shader.number("gain", rate < 1 ? 1 / (1 - rate) : 0, DType::kF32);
    }
    shader.declare(
        absl::Substitute(kScores, hiding, extras_.draw ? kDropout : " EACH_ROW kept[r] = T4(1);"));
    declare_rows(shader, "query", step_.inputs[0], /*is_of_keys=*/false, "depth");
    declare_rows(shader, "key", step_.inputs[1], /*is_of_keys=*/true, "depth");
    declare_rows(shader, "value", step_.inputs[2], /*is_of_keys=*/true, "width");
    if (is_backward_)
      declare_rows(shader, "incoming", step_.inputs[3], /*is_of_keys=*/false, "width");
    return shader;
  }

  void launch(Shader shader, bool owns_keys, std::int64_t columns, std::string_view body,
              std::int64_t parts = 1) const {
    const Shape& own = owns_keys ? value_ : query_;
    const std::int64_t tiles = divide_up(own[1], kOwned);
    const std::int64_t blocks = divide_up(columns, kMostColumns);
    shader.divisor("tiles", tiles);
    shader.divisor("blocks", blocks);
    shader.divisor("own_heads", own[2]);
    shader.integer("parts", parts);
    const double scores = static_cast<double>(element_count(sub_shape(query_, 0, 3))) *
                          static_cast<double>(std::max(value_[1], kOwned) * blocks);
    std::move(shader).launch(
        groups_for(owns_keys, columns) * parts,
        scores * (static_cast<double>(4 * (query_[3] + value_[3])) + kElementWork),
        absl::StrCat(R"(
  int tile = over_blocks(group), all_heads = over_tiles(tile);
  first_column = (group - tile * blocks) * )",
                     kMostColumns, R"(;
  owned = (tile - all_heads * tiles) * 64;
  batch = over_own_heads(all_heads);
  head = (all_heads - batch * own_heads) * (kOwnsKeys ? sharers : 1);
  part = over_batches(batch);
  batch -= part * batches;
  int last_key = is_causal != 0 ? min(keys, owned + 64) : keys;)",
                     body));
  }

  LaunchList& list_;
  const Step& step_;
  bool is_backward_;
  AttentionExtras extras_;
  const Shape& query_;  // Both are `[batch, positions, heads, depth]`.
  const Shape& value_;
  std::optional<Operand> spoilt_;  // Only where keys may be hidden.
};

bool takes_attention(const Call& call, const Features& features) {
  const Shape& query = call.shape(0);
  const Shape& value = call.shape(2);
  if (query[1] <= kFewQueries) return attends_to_cache(call, features);
  if (features.needs_short_shaders || call.dtype(0) != DType::kF32 || call.type(0).count() == 0 ||
      call.type(2).count() == 0)
    return false;
  if (!features.is_software) return true;
  const std::int64_t visited = std::max(value[1], query[1] * (query[2] / value[2]));
  // A tile takes turns for its products, for dropout's draws and for the exchanges within a team.
  return divide_up(visited, kVisited) <= kMostTurns / ((query[3] + value[3]) * 5 / 8 + 144);
}

}  // namespace

void add_attention_kernels(KernelTable& table) {
  table[kAttention] = {[](LaunchList& list, const FusedStep& step) {
                         if (step.inputs[0].layout.shape[1] <= kFewQueries)
                           return add_cache_attention(list, step);
                         AttentionKernel(list, step).add_forward();
                       },
                       takes_attention};
  table[kAttentionBackward] = {
      [](LaunchList& list, const FusedStep& step) { AttentionKernel(list, step).add_backward(); },
      takes_attention};
}

}  // namespace reel::internal::vulkan
