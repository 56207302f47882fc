#include "runner/vulkan/tune.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "runner/compiler/plan.h"
#include "tank/base/suggest.h"

enum {
  // Linux resets a GPU whose job takes too long: an AMD one after as little as 2 s. This many steps
  // of a tiled matmul are 17 GFLOP.
  GPU_JOB_STEPS = 1 << 29,
  MAX_SET_DESCRIPTORS = 1024,  // For more in one set, Vulkan makes no promise.
};

// lavapipe's driverVersion is 1 before Mesa 24 or so; its text always has the version.
static long lavapipe_version(const Adapter *adapter) {
  const char *mesa =
      adapter->driver_id == VK_DRIVER_ID_MESA_LLVMPIPE ? strstr(adapter->driver, "Mesa ") : NULL;
  return mesa ? strtol(mesa + strlen("Mesa "), NULL, 10) : 0;
}

static size_t round_down(uint64_t size_bytes) {
  return size_bytes / PLAN_ALIGNMENT * PLAN_ALIGNMENT;
}

static Tuning default_tuning(const Adapter *adapter) {
  const VkPhysicalDeviceLimits *limits = &adapter->properties.limits;
  bool is_cpu = adapter->properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
  long lavapipe = lavapipe_version(adapter);
  // From Mesa 25 on, lavapipe loads what all lanes share once, and fastest through an address.
  // Before that it loads lane by lane, and only texel fetches are vectorised.
  bool has_scalar_loads = lavapipe >= 25 && adapter->has_addresses && adapter->features.shaderInt64;
  return (Tuning){
      .tiling = is_cpu ? TILING_CPU : TILING_GPU,
      .addressing = has_scalar_loads ? ADDRESSING_POINTERS
                    : lavapipe       ? ADDRESSING_TEXELS
                                     : ADDRESSING_BINDINGS,
      .has_int64 = adapter->features.shaderInt64,
      .has_float64 = adapter->features.shaderFloat64,
      .has_buffer_arrays = adapter->features.shaderStorageBufferArrayDynamicIndexing,
      .lanes = MIN(MAX(adapter->subgroup_size, 4), 64),
      .joins_lane_loads = has_scalar_loads,
      .max_invocations =
          MIN(limits->maxComputeWorkGroupInvocations, limits->maxComputeWorkGroupSize[0]),
      .max_loop_steps = lavapipe && lavapipe < 26 ? 65535 : 0,
      .max_job_steps = is_cpu ? 0 : GPU_JOB_STEPS,
      .max_bindings = MIN(
          MIN(limits->maxPerStageDescriptorStorageBuffers, limits->maxDescriptorSetStorageBuffers),
          MIN(limits->maxPerStageResources, MAX_SET_DESCRIPTORS)),
      .max_binding_bytes = round_down(limits->maxStorageBufferRange),
      .max_texel_bytes = (size_t)limits->maxTexelBufferElements * 16,
      // Drivers promise sizes for one allocation that they cannot keep for one buffer.
      .max_allocation_bytes = round_down(MIN(adapter->max_allocation_bytes, UINT32_MAX)),
  };
}

typedef enum {
  FLAG_CPU,
  FLAG_GPU,
  FLAG_BINDINGS,
  FLAG_TEXELS,
  FLAG_POINTERS,
  FLAG_NO_INT64,
  FLAG_SMALL_BINDINGS,
} Flag;

static const char *const flag_names[] = {
    [FLAG_CPU] = "tiling=cpu",
    [FLAG_GPU] = "tiling=gpu",
    [FLAG_BINDINGS] = "addressing=bindings",
    [FLAG_TEXELS] = "addressing=texels",
    [FLAG_POINTERS] = "addressing=pointers",
    [FLAG_NO_INT64] = "int64=off",
    [FLAG_SMALL_BINDINGS] = "bindings=small",
};

static Error *find_flag(const char *name, Flag *out_flag) {
  Suggestion suggestion = {.wanted = name};
  for (size_t i = 0; i < sizeof flag_names / sizeof *flag_names; i++) {
    if (strcasecmp(flag_names[i], name) == 0) {
      *out_flag = (Flag)i;
      return NULL;
    }
    suggestion_offer(&suggestion, flag_names[i]);
  }
  return suggestion_append(&suggestion,
                           error_new(ERROR_INPUT, "the vulkan back end has no flag \"%s\"", name));
}

Error *tuning_choose(const Adapter *adapter, const char *const *flags, size_t flag_count,
                     Tuning *out_tuning) {
  const Tuning own = default_tuning(adapter);
  Tuning tuning = own;
  bool names_addressing = false;
  for (size_t i = 0; i < flag_count; i++) {
    Flag flag = FLAG_CPU;
    Error *err = find_flag(flags[i], &flag);
    if (err) return err;
    switch (flag) {
      case FLAG_CPU:
      case FLAG_GPU: tuning.tiling = flag == FLAG_CPU ? TILING_CPU : TILING_GPU; break;
      case FLAG_BINDINGS:
      case FLAG_TEXELS:
      case FLAG_POINTERS:
        tuning.addressing = flag == FLAG_BINDINGS ? ADDRESSING_BINDINGS
                            : flag == FLAG_TEXELS ? ADDRESSING_TEXELS
                                                  : ADDRESSING_POINTERS;
        names_addressing = true;
        break;
      case FLAG_NO_INT64: tuning.has_int64 = false; break;
      case FLAG_SMALL_BINDINGS: tuning.max_binding_bytes = 1 << 20; break;
    }
  }
  // Flags that play another device also get its addressing.
  if (!names_addressing && (tuning.tiling == TILING_GPU || tuning.has_int64 != own.has_int64 ||
                            tuning.max_binding_bytes != own.max_binding_bytes))
    tuning.addressing = ADDRESSING_BINDINGS;
  if (tuning_uses_pointers(&tuning) && !(adapter->has_addresses && tuning.has_int64))
    return error_new(ERROR_UNSUPPORTED,
                     "addressing=pointers needs bufferDeviceAddress and shaderInt64");
  tuning.joins_lane_loads &= tuning_uses_pointers(&tuning) && tuning.tiling == TILING_CPU;
  *out_tuning = tuning;
  return NULL;
}
