#include "runner/vulkan/capabilities.h"

#include "runner/vulkan/spirv_words.h"
#include "tank/base/map.h"
#include "tank/base/text.h"

// A device offers a capability if it has one of the three things that the row names. A row that
// names none only gives a shader's capability its name.
typedef struct {
  uint32_t number;
  const char *name;
  Feature feature;
  VkSubgroupFeatureFlags subgroup_operation;
  size_t flag_offset;  // Of a VkBool32 in the Adapter.
} Capability;

#define FLAG(member) .flag_offset = offsetof(Adapter, member)

static const Capability capabilities[] = {
    {1, "Shader"},
    {9, "Float16", FEATURE_FLOAT16},
    {10, "Float64", FLAG(features.shaderFloat64)},
    {11, "Int64", FLAG(features.shaderInt64)},
    {22, "Int16", FLAG(features.shaderInt16)},
    {39, "Int8", FEATURE_INT8},
    {30, "StorageBufferArrayDynamicIndexing"},
    {46, "SampledBuffer"},
    {4433, "StorageBuffer16BitAccess", FEATURE_STORAGE_16},
    {4434, "UniformAndStorageBuffer16BitAccess"},
    {4448, "StorageBuffer8BitAccess", FEATURE_STORAGE_8},
    {4449, "UniformAndStorageBuffer8BitAccess"},
    {5347, "PhysicalStorageBufferAddresses", FEATURE_ADDRESSES},
    {61, "GroupNonUniform", .subgroup_operation = VK_SUBGROUP_FEATURE_BASIC_BIT},
    {62, "GroupNonUniformVote", .subgroup_operation = VK_SUBGROUP_FEATURE_VOTE_BIT},
    {63, "GroupNonUniformArithmetic", .subgroup_operation = VK_SUBGROUP_FEATURE_ARITHMETIC_BIT},
    {64, "GroupNonUniformBallot", .subgroup_operation = VK_SUBGROUP_FEATURE_BALLOT_BIT},
    {65, "GroupNonUniformShuffle", .subgroup_operation = VK_SUBGROUP_FEATURE_SHUFFLE_BIT},
    {66, "GroupNonUniformShuffleRelative",
     .subgroup_operation = VK_SUBGROUP_FEATURE_SHUFFLE_RELATIVE_BIT},
    {67, "GroupNonUniformClustered", .subgroup_operation = VK_SUBGROUP_FEATURE_CLUSTERED_BIT},
    {68, "GroupNonUniformQuad", .subgroup_operation = VK_SUBGROUP_FEATURE_QUAD_BIT},
    {6016, "DotProductInputAll"},
    {6017, "DotProductInput4x8Bit"},
    {6018, "DotProductInput4x8BitPacked", FEATURE_DOT},
    {6019, "DotProduct", FEATURE_DOT},
    {5345, "VulkanMemoryModel", FEATURE_MEMORY_MODEL},
    {5346, "VulkanMemoryModelDeviceScope"},
    {6022, "CooperativeMatrixKHR", FEATURE_MATRICES},
    {5116, "BFloat16TypeKHR", FEATURE_BFLOAT16},
    {5117, "BFloat16DotProductKHR"},
    {5118, "BFloat16CooperativeMatrixKHR", FEATURE_BFLOAT16_MATRICES},
    {4464, "DenormPreserve", FLAG(float_controls.shaderDenormPreserveFloat32)},
    {4465, "DenormFlushToZero", FLAG(float_controls.shaderDenormFlushToZeroFloat32)},
    {4466, "SignedZeroInfNanPreserve", FLAG(float_controls.shaderSignedZeroInfNanPreserveFloat32)},
    {4467, "RoundingModeRTE", FLAG(float_controls.shaderRoundingModeRTEFloat32)},
    {4468, "RoundingModeRTZ", FLAG(float_controls.shaderRoundingModeRTZFloat32)},
};

static bool is_offered(const Adapter *adapter, const Capability *capability) {
  const VkBool32 *flag = (const VkBool32 *)((const char *)adapter + capability->flag_offset);
  return (adapter->more_features & capability->feature) ||
         (adapter->subgroup_operations & capability->subgroup_operation) ||
         (capability->flag_offset && *flag);
}

const char *capabilities_offered(Arena *arena, const Adapter *adapter) {
  Text names = {0};
  for (size_t i = 0; i < COUNT_OF(capabilities); i++)
    if (is_offered(adapter, &capabilities[i]))
      text_printf(&names, "%s%s", names.size ? " " : "", capabilities[i].name);
  return text_finish(&names, arena);
}

static const char *name_of(Arena *arena, uint32_t number) {
  for (size_t i = 0; i < COUNT_OF(capabilities); i++)
    if (capabilities[i].number == number) return capabilities[i].name;
  return arena_printf(arena, "Capability%u", number);
}

// A module starts with its capabilities, and may repeat one.
const char *capabilities_declared(Arena *arena, const PlanShader *shader) {
  Map seen = {arena};
  Text names = {0};
  for (const uint32_t *at = shader->spirv + SPIRV_HEADER_WORDS;
       spirv_opcode(at) == SPIRV_OP_CAPABILITY; at = spirv_next(at)) {
    const char *name = name_of(arena, at[1]);
    if (map_add(&seen, name)) text_printf(&names, "%s%s", names.size ? " " : "", name);
  }
  return text_finish(&names, arena);
}
