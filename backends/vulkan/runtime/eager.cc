#include "reel/backends/vulkan/runtime/eager.h"

#include <algorithm>
#include <bit>

#include "reel/backends/vulkan/kernels/kernels.h"
#include "reel/backends/vulkan/runtime/gpu.h"
#include "reel/core/base/map_each.h"

namespace reel::internal::vulkan {
namespace {

// Enough to make a submission worth its cost, and few enough that the device starts early.
constexpr int kLaunchesToABatch = 64;

// When there are this many, they are all dropped. Their pipelines stay.
constexpr std::size_t kMostEagerKernels = 4096;

// All of an offset but this goes into the operand's address, so that one kernel serves every row
// of a tensor.
std::int64_t offset_in_quad(const Layout& layout) { return layout.offset & 3; }

class Key {
 public:
  Key(const Op& op, const Attributes& attributes, const DataRefs& operands) {
    add(static_cast<std::int64_t>(op.index()));
    for (const Attribute& attribute : attributes) {
      add(static_cast<std::int64_t>(attribute.index()));
      std::visit([&](const auto& value) { add(value); }, attribute);
    }
    for (const TensorData* data : operands) {
      add(data->layout.dtype);
      add(offset_in_quad(data->layout));
      add(data->layout.shape);
      add(data->layout.strides);
    }
  }

  std::string_view bytes() const {
    return {reinterpret_cast<const char*>(words_.data()), words_.size() * sizeof words_[0]};
  }

 private:
  void add(std::int64_t value) { words_.push_back(value); }
  void add(bool value) { words_.push_back(value ? 1 : 0); }
  void add(double value) { words_.push_back(std::bit_cast<std::int64_t>(value)); }
  void add(DType dtype) { words_.push_back(static_cast<std::int64_t>(dtype)); }
  void add(const Body& /*body*/) {}  // No op that has one has a kernel.
  void add(const Shape& list) {
    words_.push_back(std::ssize(list));
    words_.append(list.begin(), list.end());
  }

  SmallVector<std::int64_t, 64> words_;
};

}  // namespace

EagerKernel::EagerKernel(Gpu& gpu, LaunchList list)
    : gpu_(gpu),
      launches_(std::move(list.launches)),
      scratch_bytes_(std::move(list.scratch_bytes)) {
  for (Launch& launch : launches_) {
    VkPipeline pipeline = gpu.pipelines.find(std::exchange(launch.source, {}));
    dispatches_.push_back(dispatches_of(pipeline, {&launch, 1}, gpu.adapter.features));
  }
}

void EagerKernel::enqueue(std::span<const Place> operands, std::size_t first_result) {
  const auto scratch =
      map_each(scratch_bytes_, [&](std::int64_t bytes) { return gpu_.allocate(bytes); });
  SmallVector<Place, 8> places(operands.begin(), operands.end());
  for (const Memory::Lease& block : scratch) places.push_back({block.get(), 0});
  // What is about to be written may be a block that earlier commands still use.
  const auto is_in_use = [&](const Place& place) { return gpu_.stream.is_in_use(*place.block); };
  if (std::ranges::any_of(std::span(places).subspan(first_result), is_in_use))
    gpu_.stream.barrier();
  for (std::size_t i = 0; i < launches_.size(); ++i) enqueue(launches_[i], dispatches_[i], places);
}

void EagerKernel::enqueue(Launch& launch, std::span<const Dispatch> dispatches,
                          std::span<const Place> places) {
  Stream& stream = gpu_.stream;
  FaultRecord& faults = *gpu_.faults();
  const auto must_wait = [&](const Access& access) {
    return !access.writes && stream.is_being_written(*places[access.buffer].block);
  };
  // Reports of a bad index may come in any order, but not while the last is being fetched.
  if (std::ranges::any_of(launch.accesses, must_wait) ||
      (launch.can_fail && stream.is_being_read(faults.block())))
    stream.barrier();
  for (const Access& access : launch.accesses) {
    const Place place = places[access.buffer] + access.offset;
    write_address(&launch.record[access.word], place.address());
    access.writes ? stream.mark_written(*place.block) : stream.mark_read(*place.block);
  }
  write_address(&launch.record[Launch::kFaultAddress], faults.block().address);
  if (launch.can_fail) faults.note_risk(/*is_eager=*/true);
  for (Dispatch dispatch : dispatches) {
    dispatch.records = stream.stage(launch.record, dispatch.work);
    gpu_.pipelines.record(stream.commands(), dispatch);
  }
  if (stream.count_launch() >= kLaunchesToABatch) stream.submit();
}

void EagerKernels::run(const Op& op, const Attributes& attributes, const DataRefs& inputs,
                       const DataRefs& results) {
  DataRefs operands = inputs;
  operands.append(results.begin(), results.end());
  const Key key(op, attributes, operands);
  auto lock = gpu_.lock();
  auto known = known_.find(key.bytes());
  if (known == known_.end()) {
    lock.unlock();
    const SmallVector<bool, 8> aligned(operands.size(), true);
    LaunchList list(results[0]->device, gpu_.adapter.features, aligned, &gpu_.tuner);
    const auto layouts = [](const DataRefs& tensors) {
      return map_each(tensors, [](const TensorData* data) { return &data->layout; });
    };
    FusedStep step{step_of(op, attributes, layouts(inputs), layouts(results))};
    for (Operand& input : step.inputs) input.layout.offset = offset_in_quad(input.layout);
    add_launches(list, step);
    lock = gpu_.lock();
    if (known_.size() >= kMostEagerKernels) known_.clear();
    known = known_.emplace(key.bytes(), std::make_unique<EagerKernel>(gpu_, std::move(list))).first;
  }

  for (const TensorData* input : inputs) gpu_.vouch_for(*input);
  SmallVector<Place, 8> places;
  for (const TensorData* data : operands) {
    const Layout& layout = data->layout;
    places.push_back({DeviceStorage::of(*data).block.get(),
                      (layout.offset - offset_in_quad(layout)) * item_size(layout.dtype)});
  }
  known->second->enqueue(places, inputs.size());
  for (const TensorData* result : results) gpu_.note_result(*result);
}

}  // namespace reel::internal::vulkan
