#pragma once

#include <string>
#include <string_view>
#include <vector>

// Pieces of a page. Each function escapes the text that it is given, and no `html`.
namespace reel::cli {

std::string escaped(std::string_view text);

// `opening` is a tag's name, and any attributes.
std::string element(std::string_view opening, std::string_view html);

std::string section(std::string_view title, std::string_view note, std::string_view html);

// A headline number above its name. A row of them goes in a `div class="figures"`.
std::string figure(std::string_view value, std::string_view name);

// The first row is the heading.
std::string html_table(const std::vector<std::vector<std::string>>& rows);

std::string html_page(std::string_view title, std::string_view html);

}  // namespace reel::cli
