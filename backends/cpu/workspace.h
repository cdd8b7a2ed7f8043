#pragma once

#include <cstdint>

#include "reel/core/base/memory_pool.h"

namespace reel::internal::cpu {

// Working memory whose size follows a kernel's operands. It is aligned, and starts with any values.
template <typename T>
class Workspace {
 public:
  explicit Workspace(std::int64_t count)
      : bytes_(static_cast<std::size_t>(count) * sizeof(T) + kCacheLine),
        data_(static_cast<T*>(pool_allocate(bytes_))) {}
  ~Workspace() { pool_free(data_, bytes_); }
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;

  T* data() const { return data_; }

 private:
  std::size_t bytes_;
  T* data_;
};

}  // namespace reel::internal::cpu
