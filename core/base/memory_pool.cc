#include "reel/core/base/memory_pool.h"

#include <sys/mman.h>

#include <array>
#include <bit>
#include <memory>
#include <new>
#include <utility>

#include "reel/core/base/fail.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(block, bytes)
#define ASAN_UNPOISON_MEMORY_REGION(block, bytes)
#endif

namespace reel::internal {
namespace {

constexpr std::size_t kLargestStocked = std::size_t{64} << 20;
constexpr std::size_t kStockLimit = std::size_t{256} << 20;
constexpr std::size_t kLargePage = std::size_t{2} << 20;
constexpr std::align_val_t kAlignment{kCacheLine};

struct SizeClass {
  std::size_t index;
  std::size_t bytes;
};

// Whole cache lines up to eight of them, then four classes to each doubling.
constexpr SizeClass size_class(std::size_t bytes) {
  const std::size_t last_line = bytes == 0 ? 0 : (bytes - 1) / kCacheLine;
  const auto shift = static_cast<std::size_t>(std::bit_width(last_line >> 3));
  const std::size_t leading = last_line >> shift;
  return {4 * shift + leading, ((leading + 1) << shift) * kCacheLine};
}

struct FreeBlock {
  FreeBlock* next;
};

// Has no destructor, so that tensors which outlive their thread's other objects can still be freed.
struct Stock {
  struct List {
    FreeBlock* head = nullptr;
    std::size_t asked_at = 0;  // What `missed` was when a block of this size was last asked for.
  };

  std::array<List, size_class(kLargestStocked).index + 1> lists{};
  std::size_t room = 0;    // Zero until the thread first allocates, and again once it ends.
  std::size_t missed = 0;  // The bytes that it was asked for and did not have.
};
constinit thread_local Stock stock;

// Releases the blocks of each size that was not asked for while the last `idle` bytes were missed.
void release_stock(std::size_t idle) {
  for (std::size_t bytes = 1; bytes <= kLargestStocked; bytes = size_class(bytes).bytes + 1) {
    const SizeClass size = size_class(bytes);
    Stock::List& list = stock.lists[size.index];
    while (list.head != nullptr && stock.missed - list.asked_at >= idle) {
      ::operator delete(std::exchange(list.head, list.head->next), kAlignment);
      stock.room += size.bytes;
    }
  }
}

struct StockOwner {
  StockOwner() { stock.room = kStockLimit; }
  StockOwner(const StockOwner&) = delete;
  StockOwner& operator=(const StockOwner&) = delete;
  ~StockOwner() {
    release_stock(/*idle=*/0);
    stock.room = 0;
  }
};

[[gnu::noinline]] void* system_allocate(std::size_t bytes) {
  thread_local const StockOwner owner;
  void* block = ::operator new(bytes, kAlignment, std::nothrow);
  if (block == nullptr) fail(ErrorKind::kOutOfMemory, "cannot allocate ", bytes, " bytes");
  // Large pages spare a product that strides through a matrix most of its address translations.
  void* first = block;
  if (std::size_t rest = bytes; std::align(kLargePage, kLargePage, first, rest) != nullptr)
    madvise(first, rest / kLargePage * kLargePage, MADV_HUGEPAGE);
  return block;
}

}  // namespace

void* pool_allocate(std::size_t bytes) {
  if (bytes > kLargestStocked) return system_allocate(bytes);
  const SizeClass size = size_class(bytes);
  Stock::List& list = stock.lists[size.index];
  list.asked_at = stock.missed;
  void* block = list.head;
  if (block != nullptr) {
    list.head = list.head->next;
    stock.room += size.bytes;
  } else {
    // A stock that is full of sizes which are no longer wanted would keep out those that are.
    if (size.bytes > stock.room) release_stock(/*idle=*/kStockLimit);
    stock.missed += size.bytes;
    block = system_allocate(size.bytes);
  }
  ASAN_POISON_MEMORY_REGION(block, size.bytes);
  ASAN_UNPOISON_MEMORY_REGION(block, bytes);
  return block;
}

void pool_free(void* block, std::size_t bytes) noexcept {
  const SizeClass size = size_class(bytes);
  if (bytes > kLargestStocked || size.bytes > stock.room) {
    ::operator delete(block, kAlignment);
    return;
  }
  ASAN_POISON_MEMORY_REGION(block, size.bytes);
  ASAN_UNPOISON_MEMORY_REGION(block, sizeof(FreeBlock));
  FreeBlock*& head = stock.lists[size.index].head;
  head = new (block) FreeBlock{head};
  stock.room -= size.bytes;
}

}  // namespace reel::internal
