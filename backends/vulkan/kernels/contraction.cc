// Chooses how to compute a contraction: with cooperative matrices or not, in which tiles, and in
// how many splits of the depth.

#include "reel/backends/vulkan/kernels/contraction.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "reel/backends/vulkan/kernels/kernels.h"
#include "reel/backends/vulkan/kernels/tiles.h"

namespace reel::internal::vulkan {
namespace {

// The candidates. A device takes those that fit its workgroups, and the last fits every one.
constexpr Tile kPlainTiles[] = {{128, 128, 16, 8, 8}, {128, 64, 16, 8, 8}, {64, 128, 16, 8, 8},
                                {64, 64, 16, 8, 4},   {128, 32, 16, 8, 4}, {32, 128, 16, 4, 8},
                                {256, 16, 16, 8, 4},  {128, 16, 16, 4, 4}, {64, 32, 32, 4, 4},
                                {32, 32, 16, 4, 4},   {32, 32, 8, 4, 4}};
constexpr Tile kMatrixTiles[] = {
    {128, 128, 32, 64, 64}, {128, 128, 32, 64, 32}, {128, 64, 32, 32, 32}, {64, 64, 32, 32, 32},
    {64, 64, 32, 16, 16},   {64, 16, 32, 16, 16},   {32, 32, 32, 16, 16},  {32, 32, 32, 8, 8}};
// More would not stay in a subgroup's registers.
constexpr int kMostSumsToAThread = 128;
constexpr int kFewestSumsToAThread = 16;

// About how many threads keep one core of a device busy, and how many tiles of 64 by 64 that is.
constexpr double kThreadsToACore = 256;
constexpr double kTilesToACore = 2;

// Splitting a shallower depth gains less than the extra launch costs.
constexpr double kShallowestToSplit = 256;
// A longer split would keep a workgroup too long, and lavapipe ends any loop after 65,535 turns.
constexpr double kShortestSplit = 64;
constexpr double kLongestSplit = 16384;

// With fewer multiplications than this, a launch takes too short a time to be told from another.
constexpr double kLeastTunedTerms = 1 << 24;
constexpr std::size_t kMostTunedTiles = 5;

// The sizes that a method is chosen for.
struct Problem {
  explicit Problem(std::span<const Contraction> parts)
      : matrices(static_cast<double>(parts[0].matrices.count() * std::ssize(parts))),
        rows(static_cast<double>(parts[0].rows.count())),
        columns(static_cast<double>(parts[0].columns.count())),
        depth(static_cast<double>(parts[0].depth())),
        most_depth(depth) {
    for (const Contraction& part : parts)
      most_depth = std::max(most_depth, static_cast<double>(part.depth()));
    const std::optional<Selection>& selection = parts[0].selection;
    if (selection) (selection->is_of_rows ? rows : depth) *= selection->share;
  }

  double tiles(double high, double wide) const {
    return matrices * std::ceil(rows / high) * std::ceil(columns / wide);
  }

  // It follows from the sizes and the device alone, so that every tile gives the same bits.
  std::int64_t splits(const Features& features, double factor = 1) const {
    const double wanted =
        depth < kShallowestToSplit
            ? 1
            : std::min(kTilesToACore * features.cores / tiles(64, 64), depth / kShortestSplit);
    return static_cast<std::int64_t>(
        std::max({std::floor(wanted * factor), std::ceil(most_depth / kLongestSplit), 1.0}));
  }

  // A thread's instructions for one step of the depth, times the rounds that the device makes.
  double cost(const Method& method, const Features& features) const {
    const Tile& tile = method.tile;
    const auto threads = static_cast<double>(method.threads(features));
    const double all =
        tiles(tile.rows, tile.columns) * static_cast<double>(method.splits) * threads;
    const double products =
        tile.rows * tile.columns / threads / (method.matrices != nullptr ? 8 : 1);
    const double reads = (tile.held_rows + tile.held_columns) /
                         (method.matrices != nullptr ? features.subgroup_size : 1.0);
    const double loads = 8 * (tile.rows + tile.columns) / threads;
    return std::max(all / (kThreadsToACore * features.cores), 1.0) * (products + reads + loads);
  }

  double matrices;
  double rows;
  double columns;
  double depth;
  double most_depth;
};

const MatrixShape* matrix_shape_for(const Features& features, const Contraction& part) {
  const DType dtype = part.a.operand.layout.dtype;
  const auto shape = std::ranges::find(features.matrix_shapes, dtype, &MatrixShape::dtype);
  return shape != features.matrix_shapes.end() && part.b.operand.layout.dtype == dtype ? &*shape
                                                                                       : nullptr;
}

bool fits(const Method& method, DType summed, const Features& features) {
  const Tile& tile = method.tile;
  const std::int64_t threads = method.threads(features);
  const MatrixShape* shape = method.matrices;
  if (features.needs_short_shaders && tile.held_rows * tile.held_columns > kFewestSumsToAThread)
    return false;
  return threads <= features.most_threads && threads >= tile.depth &&
         method.shared_bytes(summed, features) <= features.shared_bytes &&
         tile.rows * tile.columns * std::max<std::int64_t>(item_size(summed) / 4, 1) <=
             threads * (shape != nullptr ? kMostSumsToAThread : kMostSumsToAThread / 2) &&
         (shape == nullptr ||
          (tile.held_rows % shape->rows == 0 && tile.held_columns % shape->columns == 0 &&
           tile.depth % shape->depth == 0));
}

class Chooser {
 public:
  Chooser(LaunchList& list, std::span<const Contraction> parts, const Finish& finish)
      : list_(list), parts_(parts), finish_(finish), problem_(parts) {}

  Method choose() const {
    std::vector<Method> methods;
    if (const MatrixShape* shape = matrix_shape_for(list_.features, parts_[0]))
      methods = ranked(kMatrixTiles, shape);
    // A driver may list cooperative matrices, and then refuse a shader that uses them.
    if (methods.empty() || (list_.trials != nullptr && !list_.trials->compiles(trial(methods[0]))))
      methods = ranked(kPlainTiles, nullptr);
    if (!is_worth_tuning()) return methods[0];

    methods.resize(std::min(methods.size(), kMostTunedTiles));
    if (list_.features.tuning == Tuning::kAny) add_other_splits(methods);
    return methods[list_.trials->fastest(key_for(methods), methods.size(),
                                         [&](std::size_t i) { return trial(methods[i]); })];
  }

  void add(LaunchList& list, const Method& method) const {
    const TensorType& type = finish_.type();
    std::optional<Operand> partial;
    if (method.splits > 1) partial = list.scratch({type.dtype, {method.splits, type.count()}});
    const Finish finish = partial ? Finish(*partial) : finish_;
    for (const Contraction& part : parts_) add_tiles(list, part, method, finish, type.count());
    if (partial) add_parts(list, *partial, finish_);
  }

 private:
  // The tiles that the device can run, with the likeliest first.
  std::vector<Method> ranked(std::span<const Tile> tiles, const MatrixShape* shape) const {
    std::vector<Method> methods;
    for (const Tile& tile : tiles) {
      const Method method{tile, shape, problem_.splits(list_.features)};
      if (fits(method, finish_.type().dtype, list_.features)) methods.push_back(method);
    }
    std::ranges::stable_sort(
        methods, {}, [&](const Method& method) { return problem_.cost(method, list_.features); });
    return methods;
  }

  // A selection's size is in device memory, which a trial does not have.
  bool is_worth_tuning() const {
    return list_.trials != nullptr && list_.features.tuning != Tuning::kOff &&
           !parts_[0].selection &&
           problem_.matrices * problem_.rows * problem_.columns * problem_.depth >=
               kLeastTunedTerms;
  }

  void add_other_splits(std::vector<Method>& methods) const {
    for (const Method& usual : std::vector(methods)) {
      for (const double factor : {0.25, 4.0}) {
        const std::int64_t splits = problem_.splits(list_.features, factor);
        if (splits != usual.splits) methods.push_back({usual.tile, usual.matrices, splits});
      }
    }
  }

  LaunchList trial(const Method& method) const {
    LaunchList list = list_.trial();
    add(list, method);
    return list;
  }

  // Sizes count only to a factor of two, so that a model whose batches vary is not timed for each.
  std::string key_for(const std::vector<Method>& methods) const {
    std::string key = trial(methods[0]).launches[0].source;
    for (const double size : {problem_.matrices, problem_.rows, problem_.columns, problem_.depth})
      absl::StrAppend(&key, " ", std::bit_width(static_cast<std::uint64_t>(size) - 1));
    for (const auto& [tile, shape, splits] : methods) {
      absl::StrAppend(&key, "\n", tile.rows, " ", tile.columns, " ", tile.depth, " ",
                      tile.held_rows, " ", tile.held_columns,
                      splits < methods[0].splits ? " fewer" : "");
    }
    return key;
  }

  LaunchList& list_;
  std::span<const Contraction> parts_;
  const Finish& finish_;
  Problem problem_;
};

}  // namespace

void add_contractions(LaunchList& list, std::span<const Contraction> parts, const Finish& finish) {
  const Chooser chooser(list, parts, finish);
  chooser.add(list, chooser.choose());
}

bool has_real_inputs(const Call& call) {
  return std::ranges::none_of(call.inputs, is_complex, &TensorType::dtype);
}

}  // namespace reel::internal::vulkan
