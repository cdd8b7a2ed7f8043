#pragma once

#include <cstdint>

#include "reel/core/ir/op.h"
#include "reel/core/tensor/tensor_data.h"

namespace reel::internal {

using DataRefs = SmallVector<const TensorData*, 4>;

// Which errors to look for in work that has not been waited for. A compiled call that writes
// Variables holds those writes back by itself, so its errors can usually wait for the next read.
enum class Lateness : std::uint8_t { kUnguarded, kAny };

// What one kind of device does for eager code. The dispatcher has checked every call, so a backend
// checks only indices and its own limits.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual Ref<Storage> allocate(std::int64_t bytes, Device device) const = 0;

  // Both take a dense tensor.
  virtual void upload(const void* from, const TensorData& to) const = 0;
  virtual void download(const TensorData& from, void* to) const = 0;

  // Throws what this thread's earlier work would have, had it been waited for.
  virtual void raise_late_errors(Device /*device*/, Lateness /*which*/) const {}

  // The number of the instruction set that kernels use, from 0 for the oldest, and a way to lower
  // it for kernels that are made later. Processes round alike only if they use the same one.
  virtual int instruction_set() const { return 0; }
  virtual void limit_instruction_set(int /*most*/) const {}

  // Whether it has a kernel for an op that is no view, with these attributes, dtypes and shapes.
  virtual bool supports(const Call& call, Device device) const = 0;

  // Whether the kernel reads this layout as the given input. If not, it is handed a dense copy.
  // Elementwise ops and reductions read any layout, and are not asked.
  virtual bool accepts(const Op& op, std::size_t input, const Layout& layout) const = 0;

  // The results are dense, and allocated.
  virtual void run(const Op& op, const Attributes& attributes, const DataRefs& inputs,
                   const DataRefs& results) const = 0;
};

// Called as the program starts. The backend must outlive every tensor.
void register_backend(std::string_view name, const Backend* backend);

const Backend& backend_for(Device device);

}  // namespace reel::internal
