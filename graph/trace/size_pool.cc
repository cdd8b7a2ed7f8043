#include "reel/graph/trace/size_pool.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>
#include <utility>

#include "reel/core/base/error.h"
#include "reel/core/base/map_each.h"

namespace reel::internal {
namespace {

// Wide enough for a product of two samples.
__extension__ using Wide = __int128;

// These bound the search, which would otherwise grow with the square of a graph's length.
constexpr std::size_t kMostFactors = 5;
constexpr std::size_t kMostTried = 256;
constexpr std::size_t kMostPaired = 32;
constexpr std::int64_t kLargestFactor = 100;

bool fits(Wide number) { return number == static_cast<std::int64_t>(number); }

// The trace in which `basis` lies furthest from where it does in the first.
template <typename Number>
std::size_t furthest(const std::vector<Number>& basis) {
  const auto distance = [&](Wide x) { return x < basis[0] ? basis[0] - x : x - basis[0]; };
  return std::ranges::max_element(basis, {}, distance) - basis.begin();
}

// The integers a and b for which `samples` are a times `basis` plus b.
template <typename Number>
std::optional<std::pair<std::int64_t, std::int64_t>> line_through(const std::vector<Number>& basis,
                                                                  const Samples& samples) {
  const std::size_t far = furthest(basis);
  if (basis[far] == basis[0] || !std::ranges::all_of(basis, fits)) return std::nullopt;
  const Wide slope = (Wide{samples[far]} - samples[0]) / (Wide{basis[far]} - basis[0]);
  if (!fits(slope)) return std::nullopt;
  const Wide offset = samples[0] - slope * basis[0];
  for (std::size_t i = 0; i < samples.size(); ++i) {
    if (!fits(offset) || slope * basis[i] + offset != samples[i]) return std::nullopt;
  }
  return std::pair(slope, offset);
}

Wide lesser(Wide a, Wide b) { return std::min(a, b); }
Size lesser(const Size& a, const Size& b) { return a.at_most(b); }

void keep_shorter(std::optional<Size>& best, Size other) {
  if (!best || other.text().size() < best->text().size()) best = std::move(other);
}

}  // namespace

SizePool::SizePool(std::vector<Sizes> probes) : probes_(std::move(probes)) {
  for (const auto& [name, size] : probes_[0]) add(Size::named(name));
}

Samples SizePool::samples_of(const Size& size) const {
  Samples samples;
  try {
    for (const Sizes& probe : probes_) samples.push_back(size.at(probe));
  } catch (const Error&) {
    samples.clear();
  }
  return samples;
}

// Of two formulas with the same samples, the later is the likelier to be meant.
void SizePool::add(const Size& size) {
  Samples samples = samples_of(size);
  if (samples.empty()) return;
  const auto [place, is_new] = by_samples_.try_emplace(samples, known_.size());
  if (!is_new && known_[place->second].size.text() == size.text()) return;
  place->second = known_.size();
  known_.push_back({size, std::move(samples)});
}

void SizePool::add_shape(const std::vector<Size>& extents) {
  std::string key;
  for (const Size& extent : extents) key += extent.text() + ' ';
  if (!shapes_.insert(key).second) return;
  std::vector<Size> products = {1};
  for (const Size& extent : extents) {
    add(extent);
    if (const auto place = by_samples_.find(samples_of(extent)); place != by_samples_.end()) {
      std::erase(extents_, place->second);
      extents_.push_back(place->second);
    }
    if (products.size() >= 1U << kMostFactors) continue;
    for (std::size_t i = 0, count = products.size(); i < count; ++i) {
      // A product that is too long to write is one that no later size can be.
      if ((products[i].text().size() + 1) * extent.terms().size() +
              (extent.text().size() + 1) * products[i].terms().size() >
          Size::kLongestText / 2)
        continue;
      add(products.emplace_back(products[i] * extent));
    }
  }
}

std::optional<Size> SizePool::explain(const Samples& samples, std::span<const Size> likely) {
  for (const Size& size : likely) {
    if (samples_of(size) == samples) return size;
  }
  if (const auto found = by_samples_.find(samples); found != by_samples_.end())
    return known_[found->second].size;
  std::optional<Size> size = as_multiple(samples);
  if (!size) size = from_pair(samples);
  if (!size) size = as_quotient(samples, 1);
  if (!size) size = as_quotient(samples, -1);
  if (!size) size = as_rounded(samples);
  if (!size) size = as_remainder(samples);
  for (std::int64_t factor = 2; !size && factor <= kLargestFactor; ++factor)
    size = as_quotient(samples, factor);
  if (size) add(*size);
  return size;
}

std::optional<Size> SizePool::as_multiple(const Samples& samples) const {
  std::optional<Size> best;
  for (const std::size_t i : tried(kMostTried)) {
    if (const auto line = line_through(known_[i].samples, samples))
      keep_shorter(best, line->first * known_[i].size + line->second);
  }
  return best;
}

std::optional<Size> SizePool::from_pair(const Samples& samples) const {
  std::optional<Size> best;
  const std::vector<std::size_t> indices = tried(kMostPaired);
  for (const std::size_t i : indices) {
    for (const std::size_t j : indices) {
      const auto attempt = [&](auto combine) {
        std::vector<Wide> basis(samples.size());
        for (std::size_t k = 0; k < samples.size(); ++k)
          basis[k] = combine(Wide{known_[i].samples[k]}, Wide{known_[j].samples[k]});
        if (const auto line = line_through(basis, samples))
          keep_shorter(best, line->first * combine(known_[i].size, known_[j].size) + line->second);
      };
      if (j > i) continue;
      attempt(std::plus());
      attempt(std::minus());
      attempt(std::multiplies());
      attempt([](const auto& a, const auto& b) { return lesser(a, b); });
    }
  }
  return best;
}

// floor((factor * x + offset) / divisor), where each sample narrows the offsets that could be.
std::optional<Size> SizePool::as_quotient(const Samples& samples, std::int64_t factor) {
  std::optional<Size> best;
  bool is_guess = false;
  for (const std::size_t index : tried(std::abs(factor) == 1 ? kMostTried : kMostPaired)) {
    const auto& [size, basis] = known_[index];
    const std::size_t far = furthest(basis);
    const long double ratio = factor * (static_cast<long double>(basis[far]) - basis[0]) /
                              (static_cast<long double>(samples[far]) - samples[0]);
    if (!(ratio > 1.5 && ratio < std::numeric_limits<std::int32_t>::max())) continue;
    const std::int64_t divisor = std::llround(ratio);
    Wide least = std::numeric_limits<std::int32_t>::min();
    Wide most = std::numeric_limits<std::int32_t>::max();
    for (std::size_t i = 0; i < samples.size(); ++i) {
      const Wide offset = Wide{samples[i]} * divisor - Wide{basis[i]} * factor;
      least = std::max(least, offset);
      most = std::min(most, offset + divisor - 1);
    }
    if (least > most) continue;
    const auto offset = static_cast<std::int64_t>(least <= 0 && most >= 0 ? 0 : (least + most) / 2);
    const Size quotient = (factor * size + offset).over(divisor);
    keep_shorter(best, quotient);
    if (best && best->text() == quotient.text()) is_guess = least < most;
  }
  if (best && is_guess) guesses_.push_back(*best);
  return best;
}

// A multiple of a quotient, plus a number.
std::optional<Size> SizePool::as_rounded(const Samples& samples) {
  std::int64_t multiple = 0;
  for (const std::int64_t sample : samples) {
    if (!fits(Wide{sample} * 4)) return std::nullopt;
    multiple = std::gcd(multiple, sample - samples[0]);
  }
  if (multiple < 2) return std::nullopt;
  const std::int64_t rest = samples[0] % multiple;
  const Samples quotients =
      map_each(samples, [&](std::int64_t sample) { return (sample - rest) / multiple; });
  for (const std::int64_t factor : {1, -1}) {
    if (const std::optional<Size> quotient = as_quotient(quotients, factor))
      return multiple * *quotient + rest;
  }
  return std::nullopt;
}

// A remainder, added to its dividend or taken from it, leaves a multiple of a quotient.
std::optional<Size> SizePool::as_remainder(const Samples& samples) {
  for (const std::size_t index : tried(kMostPaired)) {
    for (const std::int64_t sign : {1, -1}) {
      Samples rounded;
      for (std::size_t i = 0; i < samples.size(); ++i) {
        const Wide sum = known_[index].samples[i] + sign * Wide{samples[i]};
        if (!fits(sum)) return std::nullopt;
        rounded.push_back(static_cast<std::int64_t>(sum));
      }
      if (const std::optional<Size> size = as_rounded(rounded))
        return sign * (*size - known_[index].size);
    }
  }
  return std::nullopt;
}

std::vector<std::size_t> SizePool::tried(std::size_t most) const {
  const std::size_t first =
      std::max(probes_[0].size(), known_.size() - std::min(most, known_.size()));
  std::set<std::size_t> places(
      extents_.end() - static_cast<std::ptrdiff_t>(std::min(most, extents_.size())),
      extents_.end());
  for (std::size_t i = 0; i < probes_[0].size(); ++i) places.insert(i);
  for (std::size_t i = first; i < known_.size(); ++i) places.insert(i);
  return {places.begin(), places.end()};
}

}  // namespace reel::internal
