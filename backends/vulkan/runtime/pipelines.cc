#include "reel/backends/vulkan/runtime/pipelines.h"

#include <algorithm>

#include <shaderc/shaderc.hpp>

#include "absl/cleanup/cleanup.h"
#include "reel/backends/vulkan/codegen/library.h"
#include "reel/backends/vulkan/runtime/shader_cache.h"
#include "reel/core/base/fail.h"

namespace reel::internal::vulkan {
namespace {

// As kernels/shader.cc declares them.
struct PushConstants {
  VkDeviceAddress records;
  VkDeviceAddress fault;
  std::uint32_t launches;
  std::uint32_t first_group;
};

std::vector<std::uint32_t> to_spirv(const std::string& glsl) {
  // Kept for good, since a compiler's start-up is paid again when the last one goes.
  static const shaderc::Compiler& compiler = *new shaderc::Compiler;
  shaderc::CompileOptions options;
  options.SetTargetEnvironment(shaderc_target_env_vulkan, shaderc_env_version_vulkan_1_2);
  const auto result = compiler.CompileGlslToSpv(glsl, shaderc_compute_shader, "kernel", options);
  if (result.GetCompilationStatus() != shaderc_compilation_status_success) {
    fail(ErrorKind::kDevice, "vulkan: a shader does not compile: ", result.GetErrorMessage(), glsl);
  }
  return {result.begin(), result.end()};
}

}  // namespace

Pipelines::Pipelines(const Adapter& adapter, VkDevice device, VkDeviceAddress fault)
    : adapter_(adapter), device_(device), fault_(fault) {
  const VkPushConstantRange range{VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(PushConstants)};
  const VkPipelineLayoutCreateInfo info{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                        .pushConstantRangeCount = 1,
                                        .pPushConstantRanges = &range};
  check(vk.CreatePipelineLayout(device, &info, nullptr, &layout_), "lay out a pipeline");
}

VkPipeline Pipelines::find(const std::string& source) {
  VkPipeline& pipeline = known_[source];
  if (pipeline == nullptr) pipeline = make(link(source, adapter_.features));
  return pipeline;
}

VkPipeline Pipelines::make(const std::string& glsl) const {
  const std::string key = adapter_.driver + '\n' + glsl;
  const std::optional<CachedShader> stored = load_shader(key);
  CachedShader shader = stored ? *stored : CachedShader{to_spirv(glsl)};

  VkShaderModule module = nullptr;
  VkPipelineCache cache = nullptr;
  const absl::Cleanup destroy = [&] {
    vk.DestroyShaderModule(device_, module, nullptr);
    vk.DestroyPipelineCache(device_, cache, nullptr);
  };
  const VkShaderModuleCreateInfo code{.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                      .codeSize = shader.spirv.size() * sizeof(std::uint32_t),
                                      .pCode = shader.spirv.data()};
  check(vk.CreateShaderModule(device_, &code, nullptr, &module), "load a shader");
  const VkPipelineCacheCreateInfo data{.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                       .initialDataSize = shader.pipeline.size(),
                                       .pInitialData = shader.pipeline.data()};
  check(vk.CreatePipelineCache(device_, &data, nullptr, &cache), "load a pipeline");
  const VkComputePipelineCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = module,
                .pName = "main"},
      .layout = layout_};
  VkPipeline pipeline = nullptr;
  check(vk.CreateComputePipelines(device_, cache, 1, &info, nullptr, &pipeline),
        "compile a shader");

  if (!stored) {
    std::size_t bytes = 0;
    check(vk.GetPipelineCacheData(device_, cache, &bytes, nullptr), "save a pipeline");
    shader.pipeline.resize(bytes);
    check(vk.GetPipelineCacheData(device_, cache, &bytes, shader.pipeline.data()),
          "save a pipeline");
    shader.pipeline.resize(bytes);
    store_shader(key, shader);
  }
  return pipeline;
}

void Pipelines::record(VkCommandBuffer commands, const Dispatch& dispatch) const {
  vk.CmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, dispatch.pipeline);
  const std::int64_t most = adapter_.features.most_groups;
  for (std::int64_t first = 0; first < dispatch.groups; first += most) {
    const PushConstants constants{dispatch.records, fault_, dispatch.launches,
                                  static_cast<std::uint32_t>(first)};
    vk.CmdPushConstants(commands, layout_, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof constants,
                        &constants);
    vk.CmdDispatch(commands, std::min(most, dispatch.groups - first), 1, 1);
  }
}

}  // namespace reel::internal::vulkan
