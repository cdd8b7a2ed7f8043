#pragma once

#include <filesystem>
#include <string>
#include <vector>

// Replaces several files of a folder in one step, and leaves its other files alone.
//
// Each name first becomes a symbolic link that leads, through one shared link, to its old file.
// One rename then turns the shared link to the new files, which at last take the links' places.
// After a kill at any moment, every program sees all the old files or all the new ones.
namespace reel::cli {

// Moves each of `names` from `source`, a folder in `folder`, or removes it if `source` lacks it.
// On a file system without links, the old files go in order and then the new come in reverse, so
// that a file is there only while all those after it in `names` are.
void switch_files(const std::filesystem::path& folder, const std::filesystem::path& source,
                  const std::vector<std::string>& names);

// Puts plain files in the place of the links that a killed `switch_files` left, if there are any.
void settle_switch(const std::filesystem::path& folder);

// Whether links in `folder` may still lead into the source of a switch, which must then stay.
bool has_unsettled_switch(const std::filesystem::path& folder);

}  // namespace reel::cli
