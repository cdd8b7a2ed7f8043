#include "reel/training/parallel/buckets.h"

#include <map>

#include "reel/core/base/map_each.h"
#include "reel/core/ops.h"
#include "reel/core/ops/composite.h"
#include "reel/training/parallel/collectives.h"

namespace reel::internal {
namespace {

// Long enough that a message's latency does not count. It bounds MPI's own temporaries.
constexpr std::int64_t kBucketBytes = 32 << 20;

// Which of the tensors lie in a bucket, end to end. One that is larger has a bucket to itself.
using Bucket = std::vector<std::size_t>;

DType carrier_of(const Tensor& x) { return working_dtype(x.dtype()); }

std::int64_t length_of(const Tensor& x) { return x.size() * (is_complex(x.dtype()) ? 2 : 1); }

std::vector<Bucket> arrange(const std::vector<Tensor>& tensors) {
  struct Open {
    std::size_t bucket = 0;
    std::int64_t bytes = 0;
  };
  std::vector<Bucket> buckets;
  std::map<DType, Open> open;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const DType dtype = carrier_of(tensors[i]);
    const std::int64_t bytes = length_of(tensors[i]) * item_size(dtype);
    if (!open.contains(dtype) || open[dtype].bytes + bytes > kBucketBytes) {
      open[dtype] = {buckets.size(), 0};
      buckets.emplace_back();
    }
    buckets[open[dtype].bucket].push_back(i);
    open[dtype].bytes += bytes;
  }
  return buckets;
}

Tensor laid_out(const Tensor& x) {
  return reshape(is_complex(x.dtype()) ? stack({real(x), imag(x)}) : widened(x), {length_of(x)});
}

Tensor restored(const Tensor& numbers, const Tensor& like) {
  if (!is_complex(like.dtype())) return narrowed(reshape(numbers, like.shape()), like.dtype());
  const Tensor parts = reshape(numbers, joined({{2}, like.shape()}));
  return make_complex(parts[0], parts[1]);
}

// The weight comes as f64 where any tensor is that precise.
std::vector<Tensor> pack(const std::vector<Tensor>& tensors, const Tensor& weight) {
  return map_each(arrange(tensors), [&](const Bucket& bucket) {
    const Tensor factor = cast(weight, carrier_of(tensors[bucket.front()]));
    return concat(map_each(bucket, [&](std::size_t i) { return laid_out(tensors[i]) * factor; }));
  });
}

}  // namespace

Buckets::Buckets() : pack_(pack, {.audit = Audit::kNever}) {}

std::vector<Tensor> Buckets::weighted_sum(const ProcessGroup& group,
                                          const std::vector<Tensor>& tensors, double weight) const {
  if (tensors.empty()) return {};
  const DType widest = std::ranges::max(map_each(tensors, carrier_of));
  std::vector<Tensor> packed = pack_(tensors, full({}, weight, widest, tensors[0].device()));
  std::vector<Tensor> sums(tensors.size());
  auto next = packed.begin();
  for (const Bucket& bucket : arrange(tensors)) {
    const Tensor total = sum_over(group, std::exchange(*next++, {}));
    std::int64_t first = 0;
    for (const std::size_t i : bucket) {
      sums[i] = restored(slice(total, 0, first, first + length_of(tensors[i])), tensors[i]);
      first += length_of(tensors[i]);
    }
  }
  return sums;
}

}  // namespace reel::internal
