#pragma once

#include <cxxabi.h>

#include <utility>

namespace reel::internal {

template <typename T>
[[gnu::noinline]] void start_for_thread(T*& object) {
  static char in_this_library = 0;
  object = new T();
  const auto end = [](void* place) { delete std::exchange(*static_cast<T**>(place), nullptr); };
  abi::__cxa_thread_atexit(end, static_cast<void*>(&object), &in_this_library);
}

// The calling thread's own T, made on first use. Unlike a thread_local, it is made again if a later
// destructor runs an op.
template <typename T>
T& per_thread() {
  static constinit thread_local T* object = nullptr;
  if (object == nullptr) [[unlikely]]
    start_for_thread(object);
  return *object;
}

}  // namespace reel::internal
