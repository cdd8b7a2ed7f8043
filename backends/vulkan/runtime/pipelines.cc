#include "reel/backends/vulkan/runtime/pipelines.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include <shaderc/shaderc.hpp>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "reel/backends/vulkan/codegen/library.h"
#include "reel/backends/vulkan/runtime/disk_cache.h"
#include "reel/core/base/fail.h"

namespace reel::internal::vulkan {
namespace {

// As codegen/shader.cc declares them.
struct PushConstants {
  VkDeviceAddress records;
  std::uint32_t launches;
  std::uint32_t first_group;
};

// On disk it is the count of words, those words, and then the rest.
struct CachedShader {
  std::vector<std::uint32_t> spirv;
  std::string pipeline;  // The data of a VkPipelineCache that holds this one.

  static std::optional<CachedShader> load(const std::string& key) {
    const std::optional<std::string> bytes = load_cached(key);
    std::uint32_t words = 0;
    if (!bytes || bytes->size() < sizeof words) return {};
    std::memcpy(&words, bytes->data(), sizeof words);
    const std::size_t end = (std::size_t{words} + 1) * sizeof words;
    if (bytes->size() < end) return {};
    CachedShader shader{std::vector<std::uint32_t>(words), bytes->substr(end)};
    std::memcpy(shader.spirv.data(), bytes->data() + sizeof words, end - sizeof words);
    return shader;
  }

  void store(const std::string& key) const {
    const auto bytes_of = [](std::span<const std::uint32_t> words) {
      return std::string(reinterpret_cast<const char*>(words.data()), words.size_bytes());
    };
    store_cached(
        key, bytes_of({{static_cast<std::uint32_t>(spirv.size())}}) + bytes_of(spirv) + pipeline);
  }
};

}  // namespace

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

SmallVector<Dispatch, 1> dispatches_of(VkPipeline pipeline, std::span<const Launch> launches,
                                       const Features& features) {
  SmallVector<Dispatch, 1> all = {{pipeline, 0, static_cast<std::uint32_t>(launches.size())}};
  for (const Launch& launch : launches) {
    const double each = std::max(launch.work / static_cast<double>(launch.groups), 1.0);
    for (std::int64_t left = launch.groups; left > 0;) {
      Dispatch& last = all.back();
      const double room = std::floor((features.submission_work - last.work) / each);
      if (room < 1 && last.groups > 0) {
        all.push_back({pipeline, 0, last.launches, last.first_group + last.groups});
        continue;
      }
      const auto taken =
          static_cast<std::int64_t>(std::clamp(room, 1.0, static_cast<double>(left)));
      last.groups += taken;
      last.work += static_cast<double>(taken) * each;
      left -= taken;
    }
  }
  return all;
}

Pipelines::Pipelines(const Adapter& adapter, VkDevice device, VkPipelineCreateFlags flags)
    : adapter_(adapter), device_(device), flags_(flags) {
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
  const std::optional<CachedShader> stored = CachedShader::load(key);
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
  const bool uses_subgroups = absl::StrContains(glsl, "gl_SubgroupID");
  const VkPipelineShaderStageCreateFlags full =
      VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
  const VkComputePipelineCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .flags = flags_,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .flags = uses_subgroups ? full : 0,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = module,
                .pName = "main"},
      .layout = layout_};
  VkPipeline pipeline = nullptr;
  check(vk.CreateComputePipelines(device_, cache, 1, &info, nullptr, &pipeline),
        uses_subgroups ? "compile a shader that REEL_VULKAN_WITHOUT=subgroups would avoid"
                       : "compile a shader");

  if (!stored) {
    std::size_t bytes = 0;
    check(vk.GetPipelineCacheData(device_, cache, &bytes, nullptr), "save a pipeline");
    shader.pipeline.resize(bytes);
    check(vk.GetPipelineCacheData(device_, cache, &bytes, shader.pipeline.data()),
          "save a pipeline");
    shader.pipeline.resize(bytes);
    shader.store(key);
  }
  return pipeline;
}

void Pipelines::record(VkCommandBuffer commands, const Dispatch& dispatch) const {
  vk.CmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, dispatch.pipeline);
  const std::int64_t most = adapter_.features.most_groups;
  for (std::int64_t first = 0; first < dispatch.groups; first += most) {
    const PushConstants constants{dispatch.records, dispatch.launches,
                                  static_cast<std::uint32_t>(dispatch.first_group + first)};
    vk.CmdPushConstants(commands, layout_, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof constants,
                        &constants);
    vk.CmdDispatch(commands, std::min(most, dispatch.groups - first), 1, 1);
  }
}

}  // namespace reel::internal::vulkan
