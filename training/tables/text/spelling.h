#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// Finds texts that are probably one word, typed or saved in two ways.
namespace reel::internal {

// How such texts differ, to end a message with.
inline constexpr std::string_view kOnlyInSpelling =
    "only in case, a final full stop, the width of letters or the Unicode form of accents";

// The first two of `texts` that differ in that way alone.
std::optional<std::pair<std::string, std::string>> find_look_alikes(
    const std::vector<std::string>& texts);

// A clause for a message that says which of `known` looks like `text`, or "" if none does.
std::string spelling_hint(std::string_view text, const std::vector<std::string>& known);

}  // namespace reel::internal
