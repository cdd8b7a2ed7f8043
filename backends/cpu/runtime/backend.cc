// Eager code on the CPU.

#include "reel/core/dispatch/backend.h"

#include <cstring>

#include "reel/backends/cpu/isa.h"
#include "reel/backends/cpu/runtime/kernel_cache.h"
#include "reel/backends/cpu/runtime/kernel_table.h"
#include "reel/backends/cpu/thread_state.h"

namespace reel::internal::cpu {
namespace {

class HostStorage final : public Storage {
 public:
  explicit HostStorage(std::size_t bytes)
      : Storage(static_cast<std::byte*>(pool_allocate(bytes))), bytes_(bytes) {}
  ~HostStorage() override { pool_free(host(), bytes_); }
  HostStorage(const HostStorage&) = delete;
  HostStorage& operator=(const HostStorage&) = delete;

 private:
  std::size_t bytes_;
};

class CpuBackend final : public Backend {
 public:
  Ref<Storage> allocate(std::int64_t bytes, Device /*device*/) const override {
    return make_ref<HostStorage>(bytes);
  }

  void upload(const void* from, const TensorData& to) const override {
    std::memcpy(to.host(), from, to.layout.bytes());
  }
  void download(const TensorData& from, void* to) const override {
    std::memcpy(to, from.host(), from.layout.bytes());
  }

  int instruction_set() const override { return static_cast<int>(active_isa()); }
  void limit_instruction_set(int most) const override { limit_isa(static_cast<Isa>(most)); }

  bool supports(const Call& call, Device /*device*/) const override {
    if (is_loop(call.op.kind)) return !call.needs_other_dtypes();
    const KernelMaker* maker = kernel_maker(call.op);
    return maker != nullptr && maker->supports(call);
  }

  bool accepts(const Op& op, std::size_t input, const Layout& layout) const override {
    return kernel_maker(op)->accepts(input, layout);
  }

  void run(const Op& op, const Attributes& attributes, const DataRefs& inputs,
           const DataRefs& results) const override {
    SmallVector<std::byte*, 16> buffers;
    const auto layouts_of = [&](const DataRefs& tensors) {
      LayoutRefs layouts;
      for (const TensorData* tensor : tensors) {
        layouts.push_back(&tensor->layout);
        buffers.push_back(tensor->host());
      }
      return layouts;
    };
    const LayoutRefs sources = layouts_of(inputs);
    const LayoutRefs targets = layouts_of(results);
    const KernelFloatMode mode;
    run_eagerly({op, attributes, sources, targets}, buffers.data());
  }
};

REEL_AT_START void register_cpu() { register_backend("cpu", new CpuBackend); }

}  // namespace
}  // namespace reel::internal::cpu
