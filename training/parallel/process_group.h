#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "reel/core/tensor/tensor.h"

namespace reel {

class ProcessGroup;

namespace internal {

// What carries a group's messages.
class Transport {
 public:
  virtual ~Transport() = default;

  // Of f32, f64, i32 or i64. Every rank gets the same bits.
  virtual void sum(DType dtype, const std::byte* mine, std::byte* total, std::int64_t count) = 0;
  // Replaces the bytes by rank 0's.
  virtual void broadcast(std::byte* bytes, std::int64_t count) = 0;

  int rank = 0;
  int size = 1;
  int local_rank = 0;
};

// Every rank calls it, and from then on they all use the best instruction set that they share.
ProcessGroup group_over(std::shared_ptr<Transport> transport);
Transport& transport_of(const ProcessGroup& group);

}  // namespace internal

// Processes that train one model together. `mpi_world()` in reel/mpi.h makes one. Copies share it,
// and one thread at a time may use them.
class ProcessGroup {
 public:
  // This process alone.
  ProcessGroup();

  // This process's number from 0, how many there are, and its number among those of its machine.
  int rank() const { return transport_->rank; }
  int size() const { return transport_->size; }
  int local_rank() const { return transport_->local_rank; }

  // This rank's Vulkan device. A machine's ranks take its devices of the best type in turn.
  Device gpu() const;

  // This rank's rows of `batch`. The first ranks get one more where they do not divide evenly.
  Tensor shard(const Tensor& batch) const;

  // The sum of every rank's `x`, which is f32, f64, i32 or i64, and rank 0's `x`, of any dtype.
  // Each rank must make these calls in the same order, with the same shape and dtype, and outside
  // compiled functions. The results have no history.
  Tensor sum(const Tensor& x) const;
  Tensor broadcast(const Tensor& x) const;

 private:
  friend ProcessGroup internal::group_over(std::shared_ptr<internal::Transport> transport);
  friend internal::Transport& internal::transport_of(const ProcessGroup& group);

  std::shared_ptr<internal::Transport> transport_;
};

}  // namespace reel
