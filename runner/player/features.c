#include "runner/player/features.h"

#include <string.h>

typedef struct {
  Feature feature;
  const char *extension;  // If NULL, it is part of Vulkan `version`.
  uint32_t structure;
  uint32_t member;
  uint32_t version;
} FeatureRow;

// Rows with one structure stand together.
static const FeatureRow feature_rows[FEATURE_COUNT] = {
    {FEATURE_ADDRESSES, NULL, 1000257000, 0, VK_API_VERSION_1_2},
    {FEATURE_STORAGE_16, NULL, 1000083000, 0, VK_API_VERSION_1_1},
    {FEATURE_STORAGE_8, "VK_KHR_8bit_storage", 1000177000, 0, 0},
    {FEATURE_FLOAT16, "VK_KHR_shader_float16_int8", 1000082000, 0, 0},
    {FEATURE_INT8, "VK_KHR_shader_float16_int8", 1000082000, 1, 0},
    {FEATURE_DOT, "VK_KHR_shader_integer_dot_product", 1000280000, 0, 0},
    {FEATURE_MEMORY_MODEL, "VK_KHR_vulkan_memory_model", 1000211000, 0, 0},
    {FEATURE_DEVICE_SCOPE, "VK_KHR_vulkan_memory_model", 1000211000, 1, 0},
    {FEATURE_MATRICES, "VK_KHR_cooperative_matrix", 1000506000, 0, 0},
    {FEATURE_BFLOAT16, "VK_KHR_shader_bfloat16", 1000141000, 0, 0},
    {FEATURE_BFLOAT16_MATRICES, "VK_KHR_shader_bfloat16", 1000141000, 2, 0},
    {FEATURE_STATISTICS, "VK_KHR_pipeline_executable_properties", 1000269000, 0, 0},
    {FEATURE_FULL_SUBGROUPS, "VK_EXT_subgroup_size_control", 1000225002, 1, 0},
};

void features_request(unsigned features, FeatureRequest *out_request) {
  memset(out_request, 0, sizeof *out_request);
  FeatureBlock *last = NULL;
  for (const FeatureRow *row = feature_rows; row < feature_rows + FEATURE_COUNT; row++) {
    if (!(features & row->feature)) continue;
    if (!last || last->sType != (VkStructureType)row->structure) {
      last = &out_request->blocks[row - feature_rows];
      *last = (FeatureBlock){.sType = (VkStructureType)row->structure, .pNext = out_request->chain};
      out_request->chain = last;
      if (row->extension) out_request->extensions[out_request->extension_count++] = row->extension;
    }
    last->members[row->member] = VK_TRUE;
  }
}

// A structure may only be asked for from a device that knows it.
unsigned features_query(VkPhysicalDevice device, const VkExtensionProperties *extensions,
                        uint32_t extension_count) {
  VkPhysicalDeviceProperties properties;
  vkGetPhysicalDeviceProperties(device, &properties);
  unsigned features = 0;
  for (const FeatureRow *row = feature_rows; row < feature_rows + FEATURE_COUNT; row++) {
    bool is_known = !row->extension && properties.apiVersion >= row->version;
    for (uint32_t i = 0; row->extension && i < extension_count; i++)
      is_known |= strcmp(extensions[i].extensionName, row->extension) == 0;
    FeatureBlock block = {.sType = (VkStructureType)row->structure};
    VkPhysicalDeviceFeatures2 all = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,
                                     .pNext = &block};
    if (is_known) vkGetPhysicalDeviceFeatures2(device, &all);
    if (block.members[row->member]) features |= row->feature;
  }
  return features;
}
