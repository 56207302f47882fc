#include "runner/vulkan/choose_target.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "runner/compiler/legalize/legalize.h"
#include "runner/compiler/schedule/forms.h"
#include "tank/base/suggest.h"
#include "tank/os/parallel.h"

enum {
  // Linux resets a GPU whose job takes too long: an AMD one after as little as 2 s. This many steps
  // of a tiled matmul are 17 GFLOP.
  GPU_JOB_STEPS = 1 << 29,
  MAX_SET_DESCRIPTORS = 1024,  // For more in one set, Vulkan makes no promise.
  SMALL_BINDING_BYTES = 1 << 20,
};

// ---- What the device can do, and its quirks

static bool is_cpu(const Adapter *adapter) {
  return adapter->properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
}

static size_t round_down(uint64_t size_bytes) {
  return size_bytes / PLAN_ALIGNMENT * PLAN_ALIGNMENT;
}

static Capabilities capabilities_of(const Adapter *adapter) {
  const VkPhysicalDeviceLimits *limits = &adapter->properties.limits;
  return (Capabilities){
      .has_int64 = adapter->features.shaderInt64,
      .has_float64 = adapter->features.shaderFloat64,
      .has_buffer_arrays = adapter->features.shaderStorageBufferArrayDynamicIndexing,
      .lanes = MIN(MAX(adapter->subgroup_size, 4), 64),
      .threads = (int64_t)parallel_thread_count(),
      .max_invocations =
          MIN(limits->maxComputeWorkGroupInvocations, limits->maxComputeWorkGroupSize[0]),
      .max_job_steps = is_cpu(adapter) ? 0 : GPU_JOB_STEPS,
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
  if (adapter->driver_id != VK_DRIVER_ID_MESA_LLVMPIPE) return 0;
  const char *mesa = strstr(adapter->driver, "Mesa ");
  return quirks_of_driver("lavapipe", mesa ? strtol(mesa + strlen("Mesa "), NULL, 10) : 0);
}

// ---- What the user chose

// A setting that no flag has given is 0 or NULL.
typedef struct {
  const char *name;
  Tiling tiling;
  const Addressing *addressing;
  const char *form;
  bool lacks_int64, has_small_bindings;
} Flag;

static const Flag fixed_flags[] = {
    {"tiling=cpu", .tiling = TILING_CPU},
    {"tiling=gpu", .tiling = TILING_GPU},
    {"addressing=bindings", .addressing = &(const Addressing){ADDRESSING_BINDINGS}},
    {"addressing=texels", .addressing = &(const Addressing){ADDRESSING_TEXELS}},
    {"addressing=pointers", .addressing = &(const Addressing){ADDRESSING_POINTERS}},
    {"int64=off", .lacks_int64 = true},
    {"bindings=small", .has_small_bindings = true},
};

static Error *add_flag(Arena *arena, const char *name, Flag *all) {
  Suggestion suggestion = {.wanted = name};
  for (size_t i = 0; i < COUNT_OF(fixed_flags) || forms[i - COUNT_OF(fixed_flags)]; i++) {
    const char *form = i < COUNT_OF(fixed_flags) ? NULL : forms[i - COUNT_OF(fixed_flags)]->name;
    Flag flag = form ? (Flag){arena_printf(arena, "form=%s", form), .form = form} : fixed_flags[i];
    suggestion_offer(&suggestion, flag.name);
    if (strcasecmp(flag.name, name) != 0) continue;
    all->tiling = flag.tiling ?: all->tiling;
    all->addressing = flag.addressing ?: all->addressing;
    all->form = flag.form ?: all->form;
    all->lacks_int64 |= flag.lacks_int64;
    all->has_small_bindings |= flag.has_small_bindings;
    return NULL;
  }
  return suggestion_append(&suggestion,
                           error_new(ERROR_INPUT, "the vulkan back end has no flag \"%s\"", name));
}

static bool has_pointers(const Adapter *adapter, const CompileTarget *target) {
  return adapter->has_addresses && target->device.has_int64;
}

// Flags that have the device stand in for another also give it the addressing of a GPU.
static Addressing default_addressing(const Adapter *adapter, const CompileTarget *target,
                                     const Flag *flags) {
  if (target->choices.tiling == TILING_GPU || flags->lacks_int64 || flags->has_small_bindings)
    return ADDRESSING_BINDINGS;
  if (target->quirks & QUIRK_GATHERS_LANE_LOADS)
    return has_pointers(adapter, target) ? ADDRESSING_POINTERS : ADDRESSING_TEXELS;
  return target->quirks & QUIRK_VECTORISES_ONLY_TEXELS ? ADDRESSING_TEXELS : ADDRESSING_BINDINGS;
}

Error *target_choose(const Adapter *adapter, const char *const *flags, size_t flag_count,
                     CompileTarget *out_target) {
  Arena *arena = arena_create();
  Flag all = {.tiling = is_cpu(adapter) ? TILING_CPU : TILING_GPU};
  Error *err = NULL;
  for (size_t i = 0; !err && i < flag_count; i++) err = add_flag(arena, flags[i], &all);
  arena_destroy(arena);
  if (err) return err;

  CompileTarget target = {
      capabilities_of(adapter), quirks_of(adapter), {all.tiling, .form = all.form}};
  if (all.lacks_int64) target.device.has_int64 = false;
  if (all.has_small_bindings) target.device.max_binding_bytes = SMALL_BINDING_BYTES;
  target.choices.addressing =
      all.addressing ? *all.addressing : default_addressing(adapter, &target, &all);
  if (target_uses_pointers(&target) && !has_pointers(adapter, &target))
    return error_new(ERROR_UNSUPPORTED,
                     "addressing=pointers needs bufferDeviceAddress and shaderInt64");
  *out_target = target;
  return NULL;
}
