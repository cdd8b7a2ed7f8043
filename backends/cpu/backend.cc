// Eager code on the CPU: each op's kernel is made, run and dropped.

#include "reel/core/backend.h"

#include <cstring>

#include "reel/backends/cpu/loop_kernel.h"
#include "reel/backends/cpu/thread_state.h"
#include "reel/core/primitives.h"
#include "reel/core/visit_dtype.h"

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

Ref<Kernel> make_elementwise_kernel(const KernelCall& call) {
  SmallVector<Layout, 3> broadcast;
  LayoutRefs inputs;
  Instruction instruction{&call.op, call.result().dtype};
  for (const Layout* input : call.inputs) {
    instruction.arguments.push_back(static_cast<int>(inputs.size()));
    broadcast.push_back(input->broadcast(call.result().shape));
    inputs.push_back(&broadcast.back());
  }
  return make_loop_kernel({call.op, call.attributes, inputs, call.results}, {&instruction, 1});
}

Ref<Kernel> make_eager_kernel(const KernelCall& call) {
  if (call.op.kind == OpKind::kElementwise) return make_elementwise_kernel(call);
  if (call.op.kind == OpKind::kReduction) return make_loop_kernel(call, {});
  return make_op_kernel(call);
}

class CpuBackend final : public Backend {
 public:
  Ref<Storage> allocate(std::int64_t bytes) const override { return make_ref<HostStorage>(bytes); }

  void upload(const void* from, const TensorData& to) const override {
    std::memcpy(to.host(), from, to.layout.bytes());
  }
  void download(const TensorData& from, void* to) const override {
    std::memcpy(to, from.host(), from.layout.bytes());
  }

  bool has_kernel(const Op& op, DType dtype) const override {
    if (is_loop(op.kind)) return has_host_type(dtype) || &op == &kCopy;
    const KernelMaker* maker = kernel_maker(op);
    return maker != nullptr && (maker->moves_bytes_only || has_host_type(dtype));
  }

  bool accepts(const Op& op, std::size_t input, const Layout& layout) const override {
    return is_loop(op.kind) || kernel_maker(op)->accepts(input, layout);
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
    const KernelFloatMode mode;
    make_eager_kernel({op, attributes, layouts_of(inputs), layouts_of(results)})
        ->run(buffers.data());
  }
};

REEL_AT_START void register_cpu() { register_backend(Device::cpu(), new CpuBackend); }

}  // namespace
}  // namespace reel::internal::cpu
