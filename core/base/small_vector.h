#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <utility>

#include "reel/core/base/memory_pool.h"

namespace reel::internal {

// A vector that holds up to N elements in place, and more in the memory pool. It exists because
// public headers may include only the standard library.
template <typename T, std::size_t N>
class SmallVector {
 public:
  using value_type = T;
  using iterator = T*;
  using const_iterator = const T*;

  SmallVector() noexcept {}  // NOLINT(modernize-use-equals-default): `{}` must not zero the buffer.
  SmallVector(std::initializer_list<T> values) { append(values.begin(), values.end()); }
  explicit SmallVector(std::size_t count, const T& value = T()) { resize(count, value); }
  template <std::forward_iterator Iterator>
  SmallVector(Iterator first, Iterator last) {
    append(first, last);
  }
  SmallVector(const SmallVector& other) { append(other.begin(), other.end()); }
  SmallVector(SmallVector&& other) noexcept { take(other); }
  ~SmallVector() { reset(); }

  SmallVector& operator=(const SmallVector& other) {
    if (this != &other) {
      clear();
      append(other.begin(), other.end());
    }
    return *this;
  }
  SmallVector& operator=(SmallVector&& other) noexcept {
    if (this != &other) {
      reset();
      take(other);
    }
    return *this;
  }

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() { return data_; }
  const T* data() const { return data_; }
  T* begin() { return data_; }
  const T* begin() const { return data_; }
  T* end() { return data_ + size_; }
  const T* end() const { return data_ + size_; }
  T& operator[](std::size_t index) { return data_[index]; }
  const T& operator[](std::size_t index) const { return data_[index]; }
  T& front() { return data_[0]; }
  const T& front() const { return data_[0]; }
  T& back() { return data_[size_ - 1]; }
  const T& back() const { return data_[size_ - 1]; }

  void reserve(std::size_t count) {
    if (count > capacity_) [[unlikely]] {
      grow(std::max<std::size_t>(count, std::size_t{2} * capacity_));
    }
  }

  void push_back(T value) {
    reserve(size_ + 1);
    std::construct_at(end(), std::move(value));
    ++size_;
  }
  void pop_back() { std::destroy_at(data_ + --size_); }
  void insert(const T* position, T value) {
    const std::ptrdiff_t index = position - data_;
    push_back(std::move(value));
    std::rotate(begin() + index, end() - 1, end());
  }
  void erase(const T* position) {
    T* hole = data_ + (position - data_);
    std::move(hole + 1, end(), hole);
    pop_back();
  }
  template <std::forward_iterator Iterator>
  void append(Iterator first, Iterator last) {
    reserve(size_ + static_cast<std::size_t>(std::distance(first, last)));
    for (; first != last; ++first, ++size_) std::construct_at(end(), *first);
  }
  void resize(std::size_t count, const T& value = T()) {
    while (size_ > count) pop_back();
    while (size_ < count) push_back(value);
  }
  void clear() {
    std::destroy(begin(), end());
    size_ = 0;
  }

  friend bool operator==(const SmallVector& a, const SmallVector& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                      [](const T& x, const T& y) { return x == y; });
  }

 private:
  T* in_place() { return reinterpret_cast<T*>(buffer_); }

  [[gnu::noinline]] void grow(std::size_t capacity) {
    T* larger = static_cast<T*>(pool_allocate(capacity * sizeof(T)));
    const std::uint32_t size = size_;
    std::uninitialized_move(begin(), end(), larger);
    reset();
    data_ = larger;
    size_ = size;
    capacity_ = static_cast<std::uint32_t>(capacity);
  }
  void reset() {
    clear();
    if (capacity_ > N) pool_free(static_cast<void*>(data_), capacity_ * sizeof(T));
    data_ = in_place();
    capacity_ = N;
  }
  void take(SmallVector& other) {
    if (other.capacity_ > N) {
      data_ = std::exchange(other.data_, other.in_place());
      size_ = std::exchange(other.size_, 0);
      capacity_ = std::exchange(other.capacity_, N);
    } else {
      for (T& value : other) std::construct_at(data_ + size_++, std::move(value));
      other.clear();
    }
  }

  T* data_ = in_place();
  std::uint32_t size_ = 0;
  std::uint32_t capacity_ = N;
  alignas(T) std::byte buffer_[N * sizeof(T)];
};

}  // namespace reel::internal
