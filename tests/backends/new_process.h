#pragma once

#include <functional>

namespace reel {

// Runs `check` in a new process, which has yet to touch Vulkan. Its expectations count, and the CPU
// must still work after it.
void in_new_process(const std::function<void()>& check);

}  // namespace reel
