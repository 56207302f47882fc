// tank devices: the Vulkan devices, and why a GPU is not among them.

#include "cli/output.h"
#include "runner/vulkan/adapter.h"
#include "runner/vulkan/choose_target.h"
#include "tank/base/text.h"

static const char *api_version(Arena *arena, const Adapter *adapter) {
  uint32_t version = adapter->properties.apiVersion;
  return arena_printf(arena, "%u.%u.%u", VK_API_VERSION_MAJOR(version),
                      VK_API_VERSION_MINOR(version), VK_API_VERSION_PATCH(version));
}

static void print_json(Invocation *call, Adapters adapters, const Adapter *best) {
  Arena *arena = call->arena;
  json_t *devices = json_array();
  for (const Adapter *adapter = adapters.items; adapter < adapters.items + adapters.count;
       adapter++)
    json_array_append_new(
        devices,
        json_pack("{sI so so ss ss sI sb sb sb}", "index", (json_int_t)adapter->index, "name",
                  json_of_text(adapter->name), "driver", json_of_text(adapter->driver), "type",
                  adapter->kind, "vulkan", api_version(arena, adapter), "memory_bytes",
                  (json_int_t)adapter->heap_bytes, "int64", adapter->features.shaderInt64,
                  "float64", adapter->features.shaderFloat64, "default", adapter == best));
  output_json(call, json_pack("{so so}", "devices", devices, "flags", flags_to_json()));
}

static Error *run(Invocation *call) {
  Arena *arena = call->arena;
  Adapters adapters;
  const Adapter *best;
  Error *err;
  if ((err = adapters_list(arena, &adapters))) return err;
  if ((err = adapters_choose(arena, adapters, NULL, &best))) return err;
  const char *advice = adapters_advise(arena, adapters);
  if (*advice) progress_note(call->progress, "A GPU is missing from the list.%s", advice);
  if (call->json) {
    print_json(call, adapters, best);
    return NULL;
  }
  Table table = {.arena = arena, .layout = "rllllrl"};
  table_row(&table, "INDEX", "DEVICE", "TYPE", "DRIVER", "VULKAN", "MEMORY", "");
  for (const Adapter *adapter = adapters.items; adapter < adapters.items + adapters.count;
       adapter++)
    table_row(&table, arena_printf(arena, "%zu", adapter->index), adapter->name, adapter->kind,
              adapter->driver, api_version(arena, adapter),
              text_of_size(arena, adapter->heap_bytes),
              adapter == best ? "default" : adapter->obstacle);
  table_print(&table);
  return NULL;
}

const Command devices_command = {
    .name = "devices",
    .arguments = "",
    .summary = "list the Vulkan devices",
    .details =
        "--device, on other commands, takes an index from this list, or part of a device's or\n"
        "driver's name. The default is a discrete GPU if there is one, and a CPU only as the last.",
    .example = "tank devices",
    .run = run,
};
