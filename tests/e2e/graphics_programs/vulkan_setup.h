// A Vulkan device with no window, one image to draw into, and two pipelines.
#pragma once

#include <vulkan/vulkan.h>

#include <array>
#include <fstream>
#include <iterator>
#include <vector>

#include "common.h"

#define VK(call) require((call) == VK_SUCCESS, #call)

struct Gpu {
  explicit Gpu(const Options& given) : options(given), area{{}, {side(), side()}} {
    open();
    make_target();
    make_layout();
    drawing = make_drawing(options.rounds);
    computing = make_computing(options.compute_rounds);
  }

  std::uint32_t side() const { return options.side; }

  void open() {
    const char* const labels = VK_EXT_DEBUG_UTILS_EXTENSION_NAME;
    const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                        .apiVersion = VK_API_VERSION_1_3};
    const VkInstanceCreateInfo info{
        VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, nullptr, 0, &application, 0, nullptr, 1, &labels};
    VK(vkCreateInstance(&info, nullptr, &instance));
    std::uint32_t count = 1;
    require(vkEnumeratePhysicalDevices(instance, &count, &physical) >= 0 && count == 1,
            "finding a GPU");
    VkPhysicalDeviceProperties properties{};
    vkGetPhysicalDeviceProperties(physical, &properties);
    tick_ns = properties.limits.timestampPeriod;
    VkQueueFamilyProperties family{};
    vkGetPhysicalDeviceQueueFamilyProperties(physical, &count, &family);
    const std::array priorities{1.0F, 1.0F};
    const VkDeviceQueueCreateInfo wanted{VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                         nullptr,
                                         0,
                                         0,
                                         std::min(family.queueCount, 2U),
                                         priorities.data()};
    const VkPhysicalDeviceVulkan13Features features{
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES,
        .synchronization2 = VK_TRUE,
        .dynamicRendering = VK_TRUE};
    const VkDeviceCreateInfo made{VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, &features, 0, 1, &wanted};
    VK(vkCreateDevice(physical, &made, nullptr, &device));
    vkGetDeviceQueue(device, 0, 0, &queue);
    vkGetDeviceQueue(device, 0, wanted.queueCount - 1, &other_queue);
    const VkCommandPoolCreateInfo resettable{VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr,
                                             VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT};
    VK(vkCreateCommandPool(device, &resettable, nullptr, &pool));
    begin_label = reinterpret_cast<PFN_vkCmdBeginDebugUtilsLabelEXT>(
        vkGetInstanceProcAddr(instance, "vkCmdBeginDebugUtilsLabelEXT"));
    end_label = reinterpret_cast<PFN_vkCmdEndDebugUtilsLabelEXT>(
        vkGetInstanceProcAddr(instance, "vkCmdEndDebugUtilsLabelEXT"));
  }

  VkDeviceMemory allocate(VkMemoryRequirements needs, VkMemoryPropertyFlags wanted) const {
    VkPhysicalDeviceMemoryProperties all{};
    vkGetPhysicalDeviceMemoryProperties(physical, &all);
    VkMemoryAllocateInfo info{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, needs.size};
    for (std::uint32_t& type = info.memoryTypeIndex;
         (needs.memoryTypeBits >> type & 1) == 0 ||
         (all.memoryTypes[type].propertyFlags & wanted) == 0;)
      ++type;
    VkDeviceMemory memory = nullptr;
    VK(vkAllocateMemory(device, &info, nullptr, &memory));
    return memory;
  }

  VkBuffer make_buffer(VkDeviceSize bytes, VkBufferUsageFlags usage,
                       VkMemoryPropertyFlags where) const {
    const VkBufferCreateInfo info{VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, nullptr, 0, bytes, usage};
    VkBuffer buffer = nullptr;
    VK(vkCreateBuffer(device, &info, nullptr, &buffer));
    VkMemoryRequirements needs{};
    vkGetBufferMemoryRequirements(device, buffer, &needs);
    VK(vkBindBufferMemory(device, buffer, allocate(needs, where), 0));
    return buffer;
  }

  void make_target() {
    const VkImageCreateInfo info{
        VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
        nullptr,
        0,
        VK_IMAGE_TYPE_2D,
        kFormat,
        {side(), side(), 1},
        1,
        1,
        VK_SAMPLE_COUNT_1_BIT,
        VK_IMAGE_TILING_OPTIMAL,
        VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT | VK_IMAGE_USAGE_TRANSFER_SRC_BIT};
    VK(vkCreateImage(device, &info, nullptr, &image));
    VkMemoryRequirements needs{};
    vkGetImageMemoryRequirements(device, image, &needs);
    VK(vkBindImageMemory(device, image, allocate(needs, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT), 0));
    const VkImageViewCreateInfo whole{VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO,
                                      nullptr,
                                      0,
                                      image,
                                      VK_IMAGE_VIEW_TYPE_2D,
                                      kFormat,
                                      {},
                                      kColour};
    VK(vkCreateImageView(device, &whole, nullptr, &view));
  }

  void make_layout() {
    constexpr VkDescriptorType kStorage = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
    const VkDescriptorSetLayoutBinding binding{0, kStorage, 1, VK_SHADER_STAGE_COMPUTE_BIT};
    const VkDescriptorSetLayoutCreateInfo one{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                              nullptr, 0, 1, &binding};
    VkDescriptorSetLayout set_layout = nullptr;
    VK(vkCreateDescriptorSetLayout(device, &one, nullptr, &set_layout));
    const VkPipelineLayoutCreateInfo info{VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, nullptr, 0,
                                          1, &set_layout};
    VK(vkCreatePipelineLayout(device, &info, nullptr, &layout));
    const VkDescriptorPoolSize size{kStorage, 1};
    const VkDescriptorPoolCreateInfo room{
        VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, nullptr, 0, 1, 1, &size};
    VkDescriptorSetAllocateInfo wanted{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, nullptr,
                                       nullptr, 1, &set_layout};
    VK(vkCreateDescriptorPool(device, &room, nullptr, &wanted.descriptorPool));
    VK(vkAllocateDescriptorSets(device, &wanted, &set));
    const VkDescriptorBufferInfo data{
        make_buffer(4096, VK_BUFFER_USAGE_STORAGE_BUFFER_BIT, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT),
        0, VK_WHOLE_SIZE};
    const VkWriteDescriptorSet write{
        VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET, nullptr, set, 0, 0, 1, kStorage, nullptr, &data};
    vkUpdateDescriptorSets(device, 1, &write, 0, nullptr);
  }

  VkPipelineShaderStageCreateInfo stage(const char* path, VkShaderStageFlagBits kind,
                                        const VkSpecializationInfo* constants) const {
    std::ifstream file(path, std::ios::binary);
    const std::vector<char> code{std::istreambuf_iterator<char>(file), {}};
    const VkShaderModuleCreateInfo info{VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, nullptr, 0,
                                        code.size(),
                                        reinterpret_cast<const std::uint32_t*>(code.data())};
    VkShaderModule shader = nullptr;
    VK(vkCreateShaderModule(device, &info, nullptr, &shader));
    return {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
            nullptr,
            0,
            kind,
            shader,
            "main",
            constants};
  }

  VkPipeline make_drawing(int rounds) const {
    const VkSpecializationInfo constants{1, &kRounds, sizeof rounds, &rounds};
    const std::array stages{stage("vert.spv", VK_SHADER_STAGE_VERTEX_BIT, nullptr),
                            stage("frag.spv", VK_SHADER_STAGE_FRAGMENT_BIT, &constants)};
    const VkPipelineVertexInputStateCreateInfo input{
        VK_STRUCTURE_TYPE_PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO};
    const VkPipelineInputAssemblyStateCreateInfo triangles{
        VK_STRUCTURE_TYPE_PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO, nullptr, 0,
        VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST};
    const VkViewport all{0, 0, static_cast<float>(side()), static_cast<float>(side()), 0, 1};
    const VkPipelineViewportStateCreateInfo viewport{
        VK_STRUCTURE_TYPE_PIPELINE_VIEWPORT_STATE_CREATE_INFO, nullptr, 0, 1, &all, 1, &area};
    const VkPipelineRasterizationStateCreateInfo filled{
        .sType = VK_STRUCTURE_TYPE_PIPELINE_RASTERIZATION_STATE_CREATE_INFO, .lineWidth = 1};
    const VkPipelineMultisampleStateCreateInfo samples{
        VK_STRUCTURE_TYPE_PIPELINE_MULTISAMPLE_STATE_CREATE_INFO, nullptr, 0,
        VK_SAMPLE_COUNT_1_BIT};
    const VkPipelineColorBlendAttachmentState channels{.colorWriteMask = 15};
    const VkPipelineColorBlendStateCreateInfo blend{
        .sType = VK_STRUCTURE_TYPE_PIPELINE_COLOR_BLEND_STATE_CREATE_INFO,
        .attachmentCount = 1,
        .pAttachments = &channels};
    const VkPipelineRenderingCreateInfo target{VK_STRUCTURE_TYPE_PIPELINE_RENDERING_CREATE_INFO,
                                               nullptr, 0, 1, &kFormat};
    const VkGraphicsPipelineCreateInfo info{VK_STRUCTURE_TYPE_GRAPHICS_PIPELINE_CREATE_INFO,
                                            &target,
                                            0,
                                            2,
                                            stages.data(),
                                            &input,
                                            &triangles,
                                            nullptr,
                                            &viewport,
                                            &filled,
                                            &samples,
                                            nullptr,
                                            &blend,
                                            nullptr,
                                            layout};
    VkPipeline made = nullptr;
    VK(vkCreateGraphicsPipelines(device, nullptr, 1, &info, nullptr, &made));  // compiles
    return made;
  }

  VkPipeline make_computing(int rounds) const {
    const VkSpecializationInfo constants{1, &kRounds, sizeof rounds, &rounds};
    const VkComputePipelineCreateInfo info{
        VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO, nullptr, 0,
        stage("comp.spv", VK_SHADER_STAGE_COMPUTE_BIT, &constants), layout};
    VkPipeline made = nullptr;
    VK(vkCreateComputePipelines(device, nullptr, 1, &info, nullptr, &made));
    return made;
  }

  VkCommandBuffer make_commands(
      VkCommandBufferLevel level = VK_COMMAND_BUFFER_LEVEL_PRIMARY) const {
    const VkCommandBufferAllocateInfo info{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr,
                                           pool, level, 1};
    VkCommandBuffer made = nullptr;
    VK(vkAllocateCommandBuffers(device, &info, &made));
    return made;
  }

  static constexpr VkFormat kFormat = VK_FORMAT_R8G8B8A8_UNORM;
  static constexpr VkImageSubresourceRange kColour{VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1};
  static constexpr VkSpecializationMapEntry kRounds{0, 0, sizeof(int)};

  Options options;
  VkRect2D area;
  double tick_ns = 1;
  VkInstance instance = nullptr;
  VkPhysicalDevice physical = nullptr;
  VkDevice device = nullptr;
  VkQueue queue = nullptr, other_queue = nullptr;  // The same where the GPU has only one.
  VkCommandPool pool = nullptr;
  VkImage image = nullptr;
  VkImageView view = nullptr;
  VkPipelineLayout layout = nullptr;
  VkDescriptorSet set = nullptr;
  VkPipeline drawing = nullptr, computing = nullptr;
  PFN_vkCmdBeginDebugUtilsLabelEXT begin_label = nullptr;
  PFN_vkCmdEndDebugUtilsLabelEXT end_label = nullptr;
};
