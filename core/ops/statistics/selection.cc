#include "reel/core/ops/statistics/selection.h"

#include "reel/core/dispatch/context.h"
#include "reel/core/ops/composite.h"
#include "reel/core/ops/statistics/cumulative.h"
#include "reel/core/ops/statistics/segments.h"
#include "reel/core/ops/statistics/sorting.h"

namespace reel {
namespace {

using namespace internal;

constexpr std::int64_t kMostFound = std::numeric_limits<std::int32_t>::max() - 1;

void require_eager(std::string_view name) {
  if (context.recorder != nullptr || context.level != nullptr) {
    fail(ErrorKind::kTrace, name, ": the shape of its result depends on values, which compile, ",
         "vmap and a Tape cannot hold; give it a size, as in {.size = 100}");
  }
}

Tensor as_vector(const Tensor& x) { return reshape(x, {x.size()}); }

// Where a vector of bools holds, as a list of a given length or of just the length that it takes.
class Found {
 public:
  Found(std::string_view name, const Tensor& holds, const SizeOptions* options)
      : name_(name), fill_(options != nullptr ? options->fill : 0) {
    if (options == nullptr) require_eager(name);
    if (holds.size() > kMostFound)
      fail(ErrorKind::kShape, name, ": ", holds.size(), " elements are too many for i32 indices");
    count = sum(holds);
    size = options != nullptr ? options->size : count.item<std::int32_t>();
    if (size < 0 || size > kMostFound)
      fail(ErrorKind::kInvalidArgument, name, ": the size is ", size);
    ranks = cumsum(holds, 0) - 1;
    // One more place takes all that is not wanted.
    const Tensor places = where(holds, minimum(ranks, size), size);
    const Tensor every = arange(holds.size(), DType::kI32, holds.device());
    positions = slice(segment_sum(every, places, size + 1), 0, 0, size);
    is_used_ = arange(size, DType::kI32, holds.device()) < count;
  }

  // What a vector has at the positions.
  Tensor picked(const Tensor& x) const {
    return x.size() > 0 ? take(x, positions, 0) : pad(x, {{0, size}});
  }

  // `values`, with the fill in the rows that stand for nothing.
  Tensor padded(const Tensor& values) const {
    return where(values.rank() == 1 ? is_used_ : expand_dims(is_used_, 1), values,
                 constant(name_, fill_, values.dtype(), values.device()));
  }

  Tensor count;
  std::int64_t size;
  Tensor ranks;  // For each element, how many were found before the latest.
  Tensor positions;

 private:
  std::string_view name_;
  Scalar fill_;
  Tensor is_used_;
};

Padded find_nonzero(const Tensor& x, const SizeOptions* options) {
  const Found found("nonzero", as_vector(cast(x, DType::kBool)), options);
  std::vector<Tensor> columns = {zeros({found.size, 0}, DType::kI32, x.device())};
  const Strides strides = dense_strides(x.shape());
  for (std::int64_t axis = 0; axis < x.rank(); ++axis)
    columns.push_back(expand_dims(found.positions / strides[axis] % x.size(axis), 1));
  return {found.padded(concat(columns, 1)), found.count};
}

Padded find_masked(const Tensor& x, const Tensor& mask, const SizeOptions* options) {
  if (!mask.is<bool>())
    fail(ErrorKind::kDTypeMismatch, "masked_select: the mask is bool, not ", mask.dtype());
  check_broadcast("masked_select", x, mask);
  const Shape shape = broadcast_shapes(x.shape(), mask.shape());
  const Found found("masked_select", as_vector(broadcast_to(mask, shape)), options);
  return {found.padded(found.picked(as_vector(broadcast_to(x, shape)))), found.count};
}

// The elements in order, and where each run of equal ones starts.
struct Runs {
  Runs(std::string_view name, const Tensor& x, const SizeOptions* options)
      : order(order_for(name, x, options)),
        sorted(take(x, order)),
        found(name, starts_in(sorted), options) {}

  static Tensor order_for(std::string_view name, const Tensor& x, const SizeOptions* options) {
    check_domain(name, Domain::kAny, x.dtype());
    if (options == nullptr) require_eager(name);
    return argsort(as_vector(x));
  }

  static Tensor starts_in(const Tensor& sorted) {
    const Tensor earlier = slice(sorted, 0, 0, -1);
    const Tensor first =
        ones({std::min<std::int64_t>(sorted.size(), 1)}, DType::kBool, sorted.device());
    return concat({first, (slice(sorted, 0, 1) != earlier) & !isnan(earlier)});
  }

  Padded values() const { return {found.padded(found.picked(sorted)), found.count}; }

  Tensor order;
  Tensor sorted;
  Found found;
};

Unique find_unique(const Tensor& x, const SizeOptions* options) {
  const Runs runs("unique_all", x, options);
  const Found& found = runs.found;
  const Tensor counts =
      slice(segment_sum(ones_like(found.ranks), minimum(found.ranks, found.size), found.size + 1),
            0, 0, found.size);
  return {.values = runs.values().values,
          .indices = where(counts > 0, found.picked(runs.order), 0),
          .inverse = reshape(segment_sum(found.ranks, runs.order, x.size()), x.shape()),
          .counts = counts,
          .count = found.count};
}

}  // namespace

Tensor nonzero(const Tensor& x) { return find_nonzero(x, nullptr).values; }
Padded nonzero(const Tensor& x, const SizeOptions& options) { return find_nonzero(x, &options); }

Tensor masked_select(const Tensor& x, const Tensor& mask) {
  return find_masked(x, mask, nullptr).values;
}
Padded masked_select(const Tensor& x, const Tensor& mask, const SizeOptions& options) {
  return find_masked(x, mask, &options);
}

Tensor unique(const Tensor& x) { return Runs("unique", x, nullptr).values().values; }
Padded unique(const Tensor& x, const SizeOptions& options) {
  return Runs("unique", x, &options).values();
}

Unique unique_all(const Tensor& x) { return find_unique(x, nullptr); }
Unique unique_all(const Tensor& x, const SizeOptions& options) { return find_unique(x, &options); }

Tensor bincount(const Tensor& x, const BincountOptions& options) {
  const Tensor& weights = options.weights;
  if (!is_integer(x.dtype()))
    fail(ErrorKind::kDTypeMismatch, "bincount: counts integers, not ", x.dtype());
  if (x.rank() != 1) fail(ErrorKind::kShape, "bincount: takes a vector, not shape ", x.shape());
  if (weights.defined() && weights.shape() != x.shape()) {
    fail(ErrorKind::kShape, "bincount: the weights have shape ", weights.shape(), ", expected ",
         x.shape());
  }
  double size = static_cast<double>(options.size.value_or(0));
  if (!options.size) {
    require_eager("bincount");
    if (x.size() > 0) size = std::max(read_number(max(x)) + 1, 0.0);
  }
  if (size < 0 || size > kMostFound || options.minlength < 0) {
    fail(ErrorKind::kInvalidArgument, "bincount: there would be ",
         options.minlength < 0 ? static_cast<double>(options.minlength) : size, " bins");
  }
  return segment_sum(weights.defined() ? weights : ones(x.shape(), DType::kI32, x.device()), x,
                     std::max(static_cast<std::int64_t>(size), options.minlength));
}

}  // namespace reel
