#include "runner/vulkan/choose_target.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "runner/compiler/legalize/legalize.h"
#include "runner/compiler/schedule/forms.h"
#include "tank/base/suggest.h"
#include "tank/os/parallel.h"

enum {
  // Linux resets a GPU whose job takes too long: a Mali or an Adreno after 0.5 s, an Intel after
  // 0.64 s, an AMD after 2 s. A step is about 32 operations, so a job is 17 or 1 billion of them.
  GPU_JOB_STEPS = 1 << 29,
  SMALL_GPU_JOB_STEPS = 1 << 25,
  GPU_WORKGROUPS = 128,        // A large GPU has about as many cores. Vulkan has no query for that.
  MAX_SET_DESCRIPTORS = 1024,  // For more in one set, Vulkan makes no promise.
  SMALL_BINDING_BYTES = 1 << 20,
};

// ---- What the device can do, and its quirks

static size_t round_down(uint64_t size_bytes) {
  return size_bytes / PLAN_ALIGNMENT * PLAN_ALIGNMENT;
}

static int64_t job_steps_of(const Adapter *adapter) {
  if (adapter->properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU) return GPU_JOB_STEPS;
  return adapter_is_cpu(adapter) ? 0 : SMALL_GPU_JOB_STEPS;
}

static Capabilities capabilities_of(const Adapter *adapter) {
  const VkPhysicalDeviceLimits *limits = &adapter->properties.limits;
  return (Capabilities){
      .is_cpu = adapter_is_cpu(adapter),
      .has_int64 = adapter->features.shaderInt64,
      .has_float64 = adapter->features.shaderFloat64,
      .has_buffer_arrays = adapter->features.shaderStorageBufferArrayDynamicIndexing,
      .has_byte_storage = adapter->more_features & FEATURE_STORAGE_8,
      .matrix_shapes = adapter->matrix_shapes,
      .subgroup_size = adapter->subgroup_size,
      .lanes = MIN(MAX(adapter->subgroup_size, 4), 64),
      .threads = (int64_t)parallel_thread_count(),
      .busy_workgroups =
          adapter_is_cpu(adapter) ? 4 * (int64_t)parallel_thread_count() : GPU_WORKGROUPS,
      .max_invocations =
          MIN(limits->maxComputeWorkGroupInvocations, limits->maxComputeWorkGroupSize[0]),
      .max_job_steps = job_steps_of(adapter),
      .max_bindings = MIN(
          MIN(limits->maxPerStageDescriptorStorageBuffers, limits->maxDescriptorSetStorageBuffers),
          MIN(limits->maxPerStageResources, MAX_SET_DESCRIPTORS)),
      .max_binding_bytes = round_down(limits->maxStorageBufferRange),
      .max_texel_bytes = (size_t)limits->maxTexelBufferElements * 16,
      // Drivers promise sizes for one allocation that they cannot keep for one buffer.
      .max_allocation_bytes = round_down(MIN(adapter->max_allocation_bytes, UINT32_MAX)),
  };
}

// lavapipe's driverVersion is 1 before Mesa 24 or so; its text always has the version.
static unsigned quirks_of(const Adapter *adapter) {
  enum { DRIVER_ID_MESA_HONEYKRISP = 26 };
  const char *name = adapter->driver_id == VK_DRIVER_ID_MESA_LLVMPIPE       ? "lavapipe"
                     : (int)adapter->driver_id == DRIVER_ID_MESA_HONEYKRISP ? "honeykrisp"
                                                                            : "";
  const char *mesa = *name ? strstr(adapter->driver, "Mesa ") : NULL;
  return quirks_of_driver(name, mesa ? strtol(mesa + strlen("Mesa "), NULL, 10) : 0);
}

// ---- What the user chose

typedef enum {
  KEY_TILING,
  KEY_ADDRESSING,
  KEY_INT64,
  KEY_BINDINGS,
  KEY_MATH,
  KEY_MATRICES,
  KEY_HALF,
  KEY_DOT,
  KEY_SUBGROUPS,
  KEY_COUNT
} Key;

// What the flags say: for each key the number of its value, counted from 1, or 0.
typedef struct {
  size_t values[KEY_COUNT];
  const char *form;
} Flags;

enum { ON = 1, OFF };

static const struct {
  const char *name;
  const char *values[4];
} keys[] = {
    [KEY_TILING] = {"tiling", {"cpu", "gpu"}},                              // As in Tiling.
    [KEY_ADDRESSING] = {"addressing", {"bindings", "texels", "pointers"}},  // As in Addressing.
    [KEY_INT64] = {"int64", {"off"}},
    [KEY_BINDINGS] = {"bindings", {"small"}},
    [KEY_MATH] = {"math", {"builtin", "tank"}},  // ON and OFF.
    [KEY_MATRICES] = {"matrices", {"on", "off"}},
    [KEY_HALF] = {"half", {"on", "off"}},
    [KEY_DOT] = {"dot", {"on", "off"}},
    [KEY_SUBGROUPS] = {"subgroups", {"on", "off"}},
};

static bool is_flag(Arena *arena, Suggestion *suggestion, const char *key, const char *value) {
  const char *flag = arena_printf(arena, "%s=%s", key, value);
  suggestion_offer(suggestion, flag);
  return strcasecmp(flag, suggestion->wanted) == 0;
}

static Error *add_flag(Arena *arena, const char *flag, Flags *flags) {
  Suggestion suggestion = {.wanted = flag};
  for (Key key = 0; key < KEY_COUNT; key++) {
    for (size_t i = 0; keys[key].values[i]; i++) {
      if (!is_flag(arena, &suggestion, keys[key].name, keys[key].values[i])) continue;
      flags->values[key] = i + 1;
      return NULL;
    }
  }
  for (const Form *const *form = forms; *form; form++) {
    if (!is_flag(arena, &suggestion, "form", (*form)->name)) continue;
    flags->form = (*form)->name;
    return NULL;
  }
  return suggestion_append(&suggestion,
                           error_new(ERROR_INPUT, "the vulkan back end has no flag \"%s\"", flag));
}

static bool has_pointers(const Adapter *adapter, const CompileTarget *target) {
  return adapter->more_features & FEATURE_ADDRESSES && target->device.has_int64;
}

// Flags that have the device stand in for another also give it the addressing of a GPU.
static Addressing choose_addressing(const Adapter *adapter, const CompileTarget *target,
                                    const Flags *flags) {
  if (flags->values[KEY_ADDRESSING]) return (Addressing)(flags->values[KEY_ADDRESSING] - 1);
  if (target->choices.tiling == TILING_GPU || flags->values[KEY_INT64] ||
      flags->values[KEY_BINDINGS])
    return ADDRESSING_BINDINGS;
  if (target->quirks & QUIRK_GATHERS_LANE_LOADS)
    return has_pointers(adapter, target) ? ADDRESSING_POINTERS : ADDRESSING_TEXELS;
  return target->quirks & QUIRK_VECTORISES_ONLY_TEXELS ? ADDRESSING_TEXELS : ADDRESSING_BINDINGS;
}

// Without these, the driver's f16 need not be the IR's.
static bool has_exact_halves(const Adapter *adapter) {
  const VkPhysicalDeviceFloatControlsProperties *controls = &adapter->float_controls;
  return controls->shaderDenormPreserveFloat16 && controls->shaderRoundingModeRTEFloat16 &&
         controls->shaderSignedZeroInfNanPreserveFloat16;
}

// A GPU uses each feature that it has, and a CPU device only those that were asked for.
static Error *choose_features(const Adapter *adapter, const Flags *flags, Choices *choices) {
  const unsigned halves = FEATURE_FLOAT16 | FEATURE_STORAGE_16;
  const struct {
    Key key;
    bool *choice;
    bool is_there;
    const char *needs;
  } rows[] = {
      {KEY_MATRICES, &choices->matrices, adapter->matrix_shapes.count > 0,
       "VK_KHR_cooperative_matrix, with sums of 32 bits"},
      {KEY_HALF, &choices->half, (adapter->more_features & halves) == halves,
       "shaderFloat16 and storageBuffer16BitAccess"},
      {KEY_DOT, &choices->dot, adapter->more_features & FEATURE_DOT, "shaderIntegerDotProduct"},
      {KEY_SUBGROUPS, &choices->subgroups,
       adapter->subgroup_operations & VK_SUBGROUP_FEATURE_ARITHMETIC_BIT, "subgroup arithmetic"},
  };
  for (size_t i = 0; i < COUNT_OF(rows); i++) {
    size_t value = flags->values[rows[i].key];
    if (value == ON && !rows[i].is_there)
      return error_new(ERROR_UNSUPPORTED, "%s=on needs %s, which the device lacks",
                       keys[rows[i].key].name, rows[i].needs);
    *rows[i].choice = value ? value == ON : rows[i].is_there && !adapter_is_cpu(adapter);
  }
  if (!flags->values[KEY_HALF]) choices->half &= has_exact_halves(adapter);
  return NULL;
}

Error *target_choose(const Adapter *adapter, const char *const *flags, size_t flag_count,
                     CompileTarget *out_target) {
  Arena *arena = arena_create();
  Flags given = {.values[KEY_TILING] = adapter_is_cpu(adapter) ? TILING_CPU : TILING_GPU};
  Error *err = NULL;
  for (size_t i = 0; !err && i < flag_count; i++) err = add_flag(arena, flags[i], &given);
  arena_destroy(arena);
  if (err) return err;

  CompileTarget target = {capabilities_of(adapter),
                          quirks_of(adapter),
                          {(Tiling)given.values[KEY_TILING], .form = given.form,
                           .builtin_math = given.values[KEY_MATH] == ON}};
  if (given.values[KEY_INT64]) target.device.has_int64 = false;
  if (given.values[KEY_BINDINGS]) target.device.max_binding_bytes = SMALL_BINDING_BYTES;
  target.choices.addressing = choose_addressing(adapter, &target, &given);
  if (target_uses_pointers(&target) && !has_pointers(adapter, &target))
    return error_new(ERROR_UNSUPPORTED,
                     "addressing=pointers needs bufferDeviceAddress and shaderInt64");
  if (!(err = choose_features(adapter, &given, &target.choices))) *out_target = target;
  return err;
}

bool flags_ask_for_builtin_math(const char *const *flags, size_t flag_count) {
  Arena *arena = arena_create();
  Flags given = {0};
  for (size_t i = 0; i < flag_count; i++) error_free(add_flag(arena, flags[i], &given));
  arena_destroy(arena);
  return given.values[KEY_MATH] == ON;
}

json_t *flags_to_json(void) {
  json_t *list = json_array();
  for (Key key = 0; key < KEY_COUNT; key++)
    for (size_t i = 0; keys[key].values[i]; i++)
      json_array_append_new(list, json_sprintf("%s=%s", keys[key].name, keys[key].values[i]));
  for (const Form *const *form = forms; *form; form++)
    json_array_append_new(list, json_sprintf("form=%s", (*form)->name));
  return list;
}

const char *choices_off_flags(Arena *arena, const Choices *choices) {
  const struct {
    Key key;
    bool is_on;
  } rows[] = {{KEY_MATRICES, choices->matrices},
              {KEY_HALF, choices->half},
              {KEY_DOT, choices->dot},
              {KEY_SUBGROUPS, choices->subgroups},
              {KEY_MATH, choices->builtin_math}};
  const char *flags = "";
  for (size_t i = 0; i < COUNT_OF(rows); i++)
    if (rows[i].is_on)
      flags = arena_printf(arena, "%s%s%s=%s", flags, *flags ? " " : "", keys[rows[i].key].name,
                           keys[rows[i].key].values[OFF - 1]);
  return flags;
}
