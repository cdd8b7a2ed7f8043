#pragma once

#include <atomic>
#include <concepts>
#include <cstddef>
#include <utility>

#include "reel/core/base/memory_pool.h"

namespace reel::internal {

// An object that lives in the memory pool for as long as a Ref points to it.
class Counted {
 public:
  Counted() = default;
  Counted(const Counted& /*other*/) noexcept {}
  Counted& operator=(const Counted&) = delete;

  // Whether the caller holds the only reference, and so may write to the object.
  bool is_unshared() const { return references_.load(std::memory_order_acquire) == 1; }

  static void* operator new(std::size_t bytes) { return pool_allocate(bytes); }
  static void operator delete(void* block, std::size_t bytes) { pool_free(block, bytes); }

 protected:
  virtual ~Counted() = default;
  virtual void destroy() noexcept { delete this; }

 private:
  template <typename T>
  friend class Ref;

  // Not inlined, which keeps users' code small and quick to compile. The only reference has nobody
  // to race with, and saves the atomic subtraction.
  [[gnu::noinline]] void release() noexcept {
    if (is_unshared() || references_.fetch_sub(1, std::memory_order_acq_rel) == 1) destroy();
  }

  std::atomic<int> references_ = 1;  // The first belongs to whoever made the object.
};

// A counted pointer. It can be copied and destroyed where T is incomplete.
template <typename T>
class Ref {
 public:
  Ref() = default;
  // One more reference to an object that has one.
  explicit Ref(T* object) : object_(object) { retain(); }
  Ref(const Ref& other) : object_(other.object_) { retain(); }
  Ref(Ref&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  template <typename Derived>
    requires(!std::same_as<Derived, T> && std::derived_from<Derived, T>)
  Ref(Ref<Derived> other) : object_(std::exchange(other.object_, nullptr)) {}
  ~Ref() {
    if (object_ != nullptr) object_->release();
  }

  // Takes over the reference that a new object starts with.
  static Ref adopt(Counted* object) {
    Ref ref;
    ref.object_ = object;
    return ref;
  }

  // A copy that is not counted, and the way to be rid of one.
  Ref borrow() const { return adopt(object_); }
  void disown() { object_ = nullptr; }
  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }

  T* get() const { return static_cast<T*>(object_); }
  T* operator->() const { return get(); }
  T& operator*() const { return *get(); }
  explicit operator bool() const { return object_ != nullptr; }
  bool operator==(const Ref&) const = default;

 private:
  template <typename Other>
  friend class Ref;

  void retain() {
    if (object_ != nullptr) object_->references_.fetch_add(1, std::memory_order_relaxed);
  }

  Counted* object_ = nullptr;
};

template <typename T, typename... Args>
Ref<T> make_ref(Args&&... args) {
  return Ref<T>::adopt(new T(std::forward<Args>(args)...));
}

}  // namespace reel::internal
