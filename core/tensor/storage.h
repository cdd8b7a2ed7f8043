#pragma once

#include <cstddef>

#include "reel/core/base/counted.h"

namespace reel::internal {

// A buffer that tensors view. Each backend derives its own.
class Storage : public Counted {
 public:
  // The bytes, where the host can address them.
  std::byte* host() const { return host_; }

  // Whether the bytes are a user's, which Reel must never write.
  virtual bool is_borrowed() const { return false; }

 protected:
  explicit Storage(std::byte* host) : host_(host) {}

 private:
  std::byte* host_;
};

}  // namespace reel::internal
