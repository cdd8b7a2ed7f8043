#pragma once

#include <cstddef>
#include <tuple>
#include <utility>

// The members of a user's plain struct, which C++20 cannot list but can count and bind.
namespace reel::internal {

inline constexpr std::size_t kMostMembers = 16;

// Stands for the initialiser of a member of any type. It is never called.
template <std::size_t>
struct AnyMember {
  template <typename T>
  operator T() const;
};

template <typename T, std::size_t... I>
constexpr bool takes_initializers(std::index_sequence<I...> /*count*/) {
  return requires { T{AnyMember<I>()...}; };
}

// The most initialisers that an aggregate takes. A count past the limit stands for any larger one.
template <typename T, std::size_t kCount = kMostMembers + 1>
constexpr std::size_t member_count() {
  if constexpr (kCount == 0 || takes_initializers<T>(std::make_index_sequence<kCount>())) {
    return kCount;
  } else {
    return member_count<T, kCount - 1>();
  }
}

// A tuple of references to the members of an aggregate, in order.
template <typename T>
auto members_of(const T& value) {
  constexpr std::size_t kCount = member_count<T>();
  static_assert(kCount <= kMostMembers, "A struct may have 16 members. Put some in an inner one.");
#define REEL_TIE(count, ...)           \
  if constexpr (kCount == (count)) {   \
    const auto& [__VA_ARGS__] = value; \
    return std::tie(__VA_ARGS__);      \
  }
  REEL_TIE(1, a)
  REEL_TIE(2, a, b)
  REEL_TIE(3, a, b, c)
  REEL_TIE(4, a, b, c, d)
  REEL_TIE(5, a, b, c, d, e)
  REEL_TIE(6, a, b, c, d, e, f)
  REEL_TIE(7, a, b, c, d, e, f, g)
  REEL_TIE(8, a, b, c, d, e, f, g, h)
  REEL_TIE(9, a, b, c, d, e, f, g, h, i)
  REEL_TIE(10, a, b, c, d, e, f, g, h, i, j)
  REEL_TIE(11, a, b, c, d, e, f, g, h, i, j, k)
  REEL_TIE(12, a, b, c, d, e, f, g, h, i, j, k, l)
  REEL_TIE(13, a, b, c, d, e, f, g, h, i, j, k, l, m)
  REEL_TIE(14, a, b, c, d, e, f, g, h, i, j, k, l, m, n)
  REEL_TIE(15, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o)
  REEL_TIE(16, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p)
#undef REEL_TIE
  if constexpr (kCount == 0) return std::tuple();
}

}  // namespace reel::internal
