#include "runner/vulkan/float_controls.h"

#include "runner/vulkan/spirv_words.h"

// From the SPIR-V specification, and from SPV_KHR_float_controls.
enum {
  OP_EXTENSION = 10,
  OP_ENTRY_POINT = 15,
  OP_EXECUTION_MODE = 16,
  CAPABILITY_FLOAT16 = 9,
  CAPABILITY_FLOAT64 = 10,
  MODE_DENORM_PRESERVE = 4459,
  MODE_SIGNED_ZERO_INF_NAN_PRESERVE = 4461,
  MODE_ROUNDING_RTE = 4462,
  MODE_TO_CAPABILITY = 5,  // Each mode's capability is numbered this much higher.
};

typedef struct {
  uint32_t mode;
  uint32_t width;
} Control;

typedef struct {
  Control items[9];
  size_t count;
} Controls;

// `widths` has the bits 16, 32 and 64 of those that the shader uses.
static Controls choose_controls(const Adapter *adapter, uint32_t widths) {
  const VkPhysicalDeviceFloatControlsProperties *device = &adapter->float_controls;
  const struct {
    uint32_t mode;
    VkBool32 for_f16, for_f32, for_f64;
    VkShaderFloatControlsIndependence independence;
  } offers[] = {
      {MODE_SIGNED_ZERO_INF_NAN_PRESERVE, device->shaderSignedZeroInfNanPreserveFloat16,
       device->shaderSignedZeroInfNanPreserveFloat32, device->shaderSignedZeroInfNanPreserveFloat64,
       VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL},
      {MODE_DENORM_PRESERVE, device->shaderDenormPreserveFloat16,
       device->shaderDenormPreserveFloat32, device->shaderDenormPreserveFloat64,
       device->denormBehaviorIndependence},
      {MODE_ROUNDING_RTE, device->shaderRoundingModeRTEFloat16,
       device->shaderRoundingModeRTEFloat32, device->shaderRoundingModeRTEFloat64,
       device->roundingModeIndependence},
  };
  Controls controls = {0};
  for (size_t i = 0; i < COUNT_OF(offers); i++) {
    uint32_t offered = 16 * offers[i].for_f16 | 32 * offers[i].for_f32 | 64 * offers[i].for_f64;
    // Some devices have one switch for several widths, which a shader must then set alike.
    uint32_t shared =
        offers[i].independence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE          ? 16 | 32 | 64
        : offers[i].independence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_32_BIT_ONLY ? 16 | 64
                                                                                      : 0;
    if (widths & shared & ~offered) offered &= ~shared;
    for (uint32_t width = 16; width <= 64; width *= 2)
      if (widths & offered & width)
        controls.items[controls.count++] = (Control){offers[i].mode, width};
  }
  return controls;
}

// A module starts with its capabilities and then its extensions. Its modes follow its entry point.
Bytes float_controls_declare(Arena *arena, const Adapter *adapter, Bytes spirv) {
  static const char extension[24] = "SPV_KHR_float_controls";
  const uint32_t *start = (const uint32_t *)spirv.data, *extensions = start + SPIRV_HEADER_WORDS;
  uint32_t widths = 32;
  for (; spirv_opcode(extensions) == SPIRV_OP_CAPABILITY; extensions = spirv_next(extensions))
    widths |= extensions[1] == CAPABILITY_FLOAT64   ? 64
              : extensions[1] == CAPABILITY_FLOAT16 ? 16
                                                    : 0;
  const uint32_t *entry = extensions;
  while (spirv_opcode(entry) != OP_ENTRY_POINT) entry = spirv_next(entry);
  Controls controls = choose_controls(adapter, widths);
  if (!controls.count) return spirv;

  Text module = {0};
  spirv_copy(&module, start, extensions);
  for (size_t i = 0; i < controls.count; i++) {
    uint32_t capability = controls.items[i].mode + MODE_TO_CAPABILITY;
    spirv_add(&module, SPIRV_OP_CAPABILITY, &capability, sizeof capability);
  }
  spirv_add(&module, OP_EXTENSION, extension, sizeof extension);
  spirv_copy(&module, extensions, spirv_next(entry));
  for (size_t i = 0; i < controls.count; i++) {
    uint32_t operands[] = {entry[2], controls.items[i].mode, controls.items[i].width};
    spirv_add(&module, OP_EXECUTION_MODE, operands, sizeof operands);
  }
  spirv_copy(&module, spirv_next(entry), (const uint32_t *)(spirv.data + spirv.size));
  return text_finish_bytes(&module, arena);
}
