// The body of the Vulkan Memory Allocator, which comes as a header.

#define VK_NO_PROTOTYPES
#define VMA_STATIC_VULKAN_FUNCTIONS 0
#define VMA_STATS_STRING_ENABLED 0
#define VMA_IMPLEMENTATION
#include <vma/vk_mem_alloc.h>
