#include "runner/vulkan/shader_report.h"

#include <sys/param.h>

#include "runner/vulkan/capabilities.h"
#include "tank/base/text.h"
#include "tank/os/file.h"

enum { MAX_ITEMS = 256, MAX_TEXT_BYTES = 256 << 20 };

#define DRIVER_FUNCTION(device, name) ((PFN_##name)vkGetDeviceProcAddr(device, #name))

// Each program that a pipeline became. For a compute shader, most drivers make one.
typedef struct {
  VkPipelineExecutablePropertiesKHR *items;
  uint32_t count;
} Programs;

static Programs list_programs(Arena *arena, const Device *device, VkPipeline pipeline) {
  if (!(device->more_features & FEATURE_STATISTICS)) return (Programs){0};
  PFN_vkGetPipelineExecutablePropertiesKHR list =
      DRIVER_FUNCTION(device->handle, vkGetPipelineExecutablePropertiesKHR);
  VkPipelineInfoKHR info = {VK_STRUCTURE_TYPE_PIPELINE_INFO_KHR, .pipeline = pipeline};
  uint32_t count = 0;
  if (list(device->handle, &info, &count, NULL) < 0) return (Programs){0};
  count = MIN(count, MAX_ITEMS);
  VkPipelineExecutablePropertiesKHR *items = arena_alloc(arena, count, sizeof *items);
  for (uint32_t i = 0; i < count; i++)
    items[i].sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_PROPERTIES_KHR;
  return list(device->handle, &info, &count, items) < 0 ? (Programs){0} : (Programs){items, count};
}

static VkPipelineExecutableInfoKHR program_info(VkPipeline pipeline, uint32_t index) {
  return (VkPipelineExecutableInfoKHR){VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INFO_KHR,
                                       .pipeline = pipeline, .executableIndex = index};
}

// The first program's items go by their own names, and the others' by their program's too.
static const char *name_in(Arena *arena, Programs programs, uint32_t index, const char *name) {
  int limit = VK_MAX_DESCRIPTION_SIZE;
  return index ? arena_printf(arena, "%.*s: %.*s", limit, programs.items[index].name, limit, name)
               : arena_printf(arena, "%.*s", limit, name);
}

// ---- Statistics

static json_t *statistic_to_json(const VkPipelineExecutableStatisticKHR *statistic) {
  VkPipelineExecutableStatisticValueKHR value = statistic->value;
  switch (statistic->format) {
    case VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_BOOL32_KHR: return json_boolean(value.b32);
    case VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_INT64_KHR: return json_integer(value.i64);
    case VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_UINT64_KHR:
      return value.u64 > INT64_MAX ? json_real((double)value.u64)
                                   : json_integer((json_int_t)value.u64);
    case VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_FLOAT64_KHR: return json_of_number(value.f64);
    default: return json_null();
  }
}

static json_t *read_statistics(Arena *scratch, const Device *device, VkPipeline pipeline) {
  json_t *object = json_object();
  Programs programs = list_programs(scratch, device, pipeline);
  for (uint32_t i = 0; i < programs.count; i++) {
    PFN_vkGetPipelineExecutableStatisticsKHR list =
        DRIVER_FUNCTION(device->handle, vkGetPipelineExecutableStatisticsKHR);
    VkPipelineExecutableInfoKHR info = program_info(pipeline, i);
    uint32_t count = 0;
    if (list(device->handle, &info, &count, NULL) < 0) continue;
    count = MIN(count, MAX_ITEMS);
    VkPipelineExecutableStatisticKHR *items = arena_alloc(scratch, count, sizeof *items);
    for (uint32_t k = 0; k < count; k++)
      items[k].sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR;
    if (list(device->handle, &info, &count, items) < 0) continue;
    for (uint32_t k = 0; k < count; k++)
      json_object_set_new(object, name_in(scratch, programs, i, items[k].name),
                          statistic_to_json(&items[k]));
  }
  return object;
}

ShaderReport *shaders_report(Arena *arena, const Player *player) {
  const Plan *plan = player->plan;
  ShaderReport *reports = arena_alloc(arena, plan->shader_count, sizeof *reports);
  Arena *scratch = arena_create();
  for (size_t i = 0; i < plan->dispatch_count; i++) {
    const PlanDispatch *dispatch = &plan->dispatches[i];
    size_t shader = dispatch->shader;
    if (reports[shader].name) continue;
    json_t *statistics = read_statistics(scratch, player->device, player->pipelines[shader].handle);
    reports[shader] = (ShaderReport){dispatch->name, dispatch->form,
                                     capabilities_declared(arena, &plan->shaders[shader]),
                                     json_in_arena(arena, statistics)};
  }
  arena_destroy(scratch);
  return reports;
}

// ---- Disassembly

// The driver is asked three times: for the number of texts, for their sizes, and for them.
static uint32_t read_texts(Arena *arena, VkDevice device, VkPipelineExecutableInfoKHR info,
                           VkPipelineExecutableInternalRepresentationKHR **out_items) {
  PFN_vkGetPipelineExecutableInternalRepresentationsKHR list =
      DRIVER_FUNCTION(device, vkGetPipelineExecutableInternalRepresentationsKHR);
  uint32_t count = 0;
  if (list(device, &info, &count, NULL) < 0) return 0;
  count = MIN(count, MAX_ITEMS);
  VkPipelineExecutableInternalRepresentationKHR *items = arena_alloc(arena, count, sizeof *items);
  for (uint32_t i = 0; i < count; i++)
    items[i].sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INTERNAL_REPRESENTATION_KHR;
  if (list(device, &info, &count, items) < 0) return 0;
  for (uint32_t i = 0; i < count; i++) {
    items[i].dataSize = MIN(items[i].dataSize, MAX_TEXT_BYTES);
    items[i].pData = arena_alloc(arena, items[i].dataSize + 1, 1);
  }
  *out_items = items;
  return list(device, &info, &count, items) < 0 ? 0 : count;
}

static Bytes read_disassembly(Arena *arena, const Device *device, VkPipeline pipeline) {
  Text text = {0};
  Programs programs = list_programs(arena, device, pipeline);
  for (uint32_t i = 0; i < programs.count; i++) {
    VkPipelineExecutableInternalRepresentationKHR *items = NULL;
    uint32_t count = read_texts(arena, device->handle, program_info(pipeline, i), &items);
    for (uint32_t k = 0; k < count; k++)
      if (items[k].isText && *(const char *)items[k].pData)
        text_printf(&text, "== %s\n%s\n", name_in(arena, programs, i, items[k].name),
                    (const char *)items[k].pData);
  }
  return text_finish_bytes(&text, arena);
}

Error *shaders_write_disassembly(const Player *player, const char *directory) {
  Error *err = NULL;
  for (size_t i = 0; !err && i < player->plan->shader_count; i++) {
    Arena *arena = arena_create();
    Bytes text = read_disassembly(arena, player->device, player->pipelines[i].handle);
    if (text.size)
      err = file_write(arena_printf(arena, "%s/shader_%zu.driver.txt", directory, i), text);
    arena_destroy(arena);
  }
  return err;
}
