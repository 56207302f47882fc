#include "runner/vulkan/float_controls.h"

#include "tank/base/text.h"

// From the SPIR-V specification, and from SPV_KHR_float_controls.
enum {
  HEADER_WORDS = 5,
  OP_EXTENSION = 10,
  OP_ENTRY_POINT = 15,
  OP_EXECUTION_MODE = 16,
  OP_CAPABILITY = 17,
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
  Control items[6];
  size_t count;
} Controls;

static Controls choose_controls(const Adapter *adapter, bool has_doubles) {
  const VkPhysicalDeviceFloatControlsProperties *device = &adapter->float_controls;
  const struct {
    uint32_t mode;
    VkBool32 for_f32, for_f64;
    VkShaderFloatControlsIndependence independence;
  } offers[] = {
      {MODE_SIGNED_ZERO_INF_NAN_PRESERVE, device->shaderSignedZeroInfNanPreserveFloat32,
       device->shaderSignedZeroInfNanPreserveFloat64, VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL},
      {MODE_DENORM_PRESERVE, device->shaderDenormPreserveFloat32,
       device->shaderDenormPreserveFloat64, device->denormBehaviorIndependence},
      {MODE_ROUNDING_RTE, device->shaderRoundingModeRTEFloat32,
       device->shaderRoundingModeRTEFloat64, device->roundingModeIndependence},
  };
  Controls controls = {0};
  for (size_t i = 0; i < COUNT_OF(offers); i++) {
    // Some devices have one switch for all widths, which a shader must then set alike.
    bool is_shared = offers[i].independence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE;
    if (has_doubles && is_shared && offers[i].for_f32 != offers[i].for_f64) continue;
    if (offers[i].for_f32) controls.items[controls.count++] = (Control){offers[i].mode, 32};
    if (offers[i].for_f64 && has_doubles)
      controls.items[controls.count++] = (Control){offers[i].mode, 64};
  }
  return controls;
}

static void add_instruction(Text *module, uint32_t opcode, const void *operands,
                            size_t size_bytes) {
  uint32_t first = (uint32_t)(1 + size_bytes / sizeof first) << 16 | opcode;
  text_append(module, &first, sizeof first);
  text_append(module, operands, size_bytes);
}

static uint32_t opcode_of(const uint32_t *instruction) { return *instruction & 0xffff; }
static const uint32_t *after(const uint32_t *instruction) {
  return instruction + (*instruction >> 16);
}

static void copy_words(Text *module, const uint32_t *start, const uint32_t *end) {
  text_append(module, start, (size_t)(end - start) * sizeof *start);
}

// A module starts with its capabilities and then its extensions. Its modes follow its entry point.
Bytes float_controls_declare(Arena *arena, const Adapter *adapter, Bytes spirv) {
  static const char extension[24] = "SPV_KHR_float_controls";
  const uint32_t *start = (const uint32_t *)spirv.data, *extensions = start + HEADER_WORDS;
  bool has_doubles = false;
  for (; opcode_of(extensions) == OP_CAPABILITY; extensions = after(extensions))
    has_doubles |= extensions[1] == CAPABILITY_FLOAT64;
  const uint32_t *entry = extensions;
  while (opcode_of(entry) != OP_ENTRY_POINT) entry = after(entry);
  Controls controls = choose_controls(adapter, has_doubles);
  if (!controls.count) return spirv;

  Text module = {0};
  copy_words(&module, start, extensions);
  for (size_t i = 0; i < controls.count; i++) {
    uint32_t capability = controls.items[i].mode + MODE_TO_CAPABILITY;
    add_instruction(&module, OP_CAPABILITY, &capability, sizeof capability);
  }
  add_instruction(&module, OP_EXTENSION, extension, sizeof extension);
  copy_words(&module, extensions, after(entry));
  for (size_t i = 0; i < controls.count; i++) {
    uint32_t operands[] = {entry[2], controls.items[i].mode, controls.items[i].width};
    add_instruction(&module, OP_EXECUTION_MODE, operands, sizeof operands);
  }
  copy_words(&module, after(entry), (const uint32_t *)(spirv.data + spirv.size));
  return text_finish_bytes(&module, arena);
}
