#include "runner/vulkan/adapter.h"

#include <string.h>
#include <sys/param.h>

#include "runner/device_choice.h"
#include "runner/vulkan/advice.h"
#include "runner/vulkan/matrix_shapes.h"
#include "tank/base/text.h"

// From the least wanted to the most.
static const struct {
  VkPhysicalDeviceType type;
  const char *name;
} kinds[] = {
    {VK_PHYSICAL_DEVICE_TYPE_OTHER, "other"},
    {VK_PHYSICAL_DEVICE_TYPE_CPU, "cpu"},
    {VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU, "virtual"},
    {VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU, "integrated"},
    {VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU, "discrete"},
};

static size_t rank_of(const Adapter *adapter) {
  size_t rank = COUNT_OF(kinds) - 1;
  while (rank && kinds[rank].type != adapter->properties.deviceType) rank--;
  return rank;
}

typedef struct {
  VkExtensionProperties *items;
  uint32_t count;
} Extensions;

static Extensions instance_extensions(Arena *arena) {
  Extensions found = {0};
  vkEnumerateInstanceExtensionProperties(NULL, &found.count, NULL);
  found.items = arena_alloc(arena, found.count, sizeof *found.items);
  vkEnumerateInstanceExtensionProperties(NULL, &found.count, found.items);
  return found;
}

static Extensions device_extensions(Arena *arena, VkPhysicalDevice handle) {
  Extensions found = {0};
  vkEnumerateDeviceExtensionProperties(handle, NULL, &found.count, NULL);
  found.items = arena_alloc(arena, found.count, sizeof *found.items);
  vkEnumerateDeviceExtensionProperties(handle, NULL, &found.count, found.items);
  return found;
}

static bool has_extension(Extensions offered, const char *name) {
  for (uint32_t i = 0; i < offered.count; i++)
    if (strcmp(offered.items[i].extensionName, name) == 0) return true;
  return false;
}

static bool take_extension(Arena *arena, Adapter *adapter, Extensions offered, const char *name) {
  bool is_offered = has_extension(offered, name);
  if (is_offered) *ARENA_PUSH(arena, adapter->extensions, adapter->extension_count) = name;
  return is_offered;
}

// SwiftShader has the extension for the host's memory, but does not offer it for buffers.
static bool imports_buffers(VkPhysicalDevice handle) {
  VkPhysicalDeviceExternalBufferInfo info = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_BUFFER_INFO,
      .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT,
      .handleType = VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT};
  VkExternalBufferProperties offer = {VK_STRUCTURE_TYPE_EXTERNAL_BUFFER_PROPERTIES};
  vkGetPhysicalDeviceExternalBufferProperties(handle, &info, &offer);
  return offer.externalMemoryProperties.externalMemoryFeatures &
         VK_EXTERNAL_MEMORY_FEATURE_IMPORTABLE_BIT;
}

static void find_queue(Arena *arena, Adapter *adapter) {
  uint32_t count = 0;
  vkGetPhysicalDeviceQueueFamilyProperties(adapter->handle, &count, NULL);
  VkQueueFamilyProperties *families = arena_alloc(arena, count, sizeof *families);
  vkGetPhysicalDeviceQueueFamilyProperties(adapter->handle, &count, families);
  for (uint32_t i = 0; i < count; i++) {
    if (!(families[i].queueFlags & VK_QUEUE_COMPUTE_BIT)) continue;
    adapter->queue_family = i;
    adapter->timestamp_bits = families[i].timestampValidBits;
    return;
  }
  adapter->obstacle = "it has no compute queue";
}

// A structure may only be asked for from a device that knows it.
static void query_details(Arena *arena, Adapter *adapter) {
  bool is_1_2 = adapter->properties.apiVersion >= VK_API_VERSION_1_2;
  Extensions offered = device_extensions(arena, adapter->handle);
  take_extension(arena, adapter, offered, "VK_KHR_portability_subset");
  VkPhysicalDeviceExternalMemoryHostPropertiesEXT host = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_MEMORY_HOST_PROPERTIES_EXT};
  void *chain = has_extension(offered, VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME) ? &host : NULL;
  VkPhysicalDeviceDriverProperties driver = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES,
                                             chain};
  if (is_1_2 || has_extension(offered, VK_KHR_DRIVER_PROPERTIES_EXTENSION_NAME)) chain = &driver;
  VkPhysicalDeviceFloatControlsProperties floats = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES, chain};
  if (is_1_2 ||
      take_extension(arena, adapter, offered, VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME))
    chain = &floats;
  VkPhysicalDeviceMaintenance4Properties buffers = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES, chain, UINT64_MAX};
  if (has_extension(offered, VK_KHR_MAINTENANCE_4_EXTENSION_NAME)) chain = &buffers;
  VkPhysicalDeviceSubgroupProperties subgroup = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES, chain};
  VkPhysicalDeviceMaintenance3Properties sizes = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES, &subgroup};
  vkGetPhysicalDeviceProperties2(
      adapter->handle,
      &(VkPhysicalDeviceProperties2){VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &sizes});

  vkGetPhysicalDeviceFeatures(adapter->handle, &adapter->features);
  adapter->more_features = features_query(adapter->handle, offered.items, offered.count);
  if (subgroup.supportedStages & VK_SHADER_STAGE_COMPUTE_BIT)
    adapter->subgroup_operations = subgroup.supportedOperations;
  adapter->float_controls = floats;
  adapter->float_controls.pNext = NULL;
  adapter->has_budget = has_extension(offered, VK_EXT_MEMORY_BUDGET_EXTENSION_NAME);
  adapter->driver_id = driver.driverID;
  adapter->subgroup_size = subgroup.subgroupSize;
  adapter->max_allocation_bytes = MIN(sizes.maxMemoryAllocationSize, buffers.maxBufferSize);
  if (host.minImportedHostPointerAlignment && imports_buffers(adapter->handle))
    adapter->import_alignment_bytes = host.minImportedHostPointerAlignment;
  if (*driver.driverName)
    adapter->driver = arena_printf(arena, "%s %s", driver.driverName, driver.driverInfo);
}

static void describe(Arena *arena, Adapter *adapter) {
  vkGetPhysicalDeviceProperties(adapter->handle, &adapter->properties);
  vkGetPhysicalDeviceMemoryProperties(adapter->handle, &adapter->memory);
  adapter->name = adapter->properties.deviceName;
  adapter->driver = arena_printf(arena, "version %#x", adapter->properties.driverVersion);
  adapter->kind = kinds[rank_of(adapter)].name;
  for (uint32_t i = 0; i < adapter->memory.memoryHeapCount; i++)
    if (adapter->memory.memoryHeaps[i].flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT)
      adapter->heap_bytes = MAX(adapter->heap_bytes, adapter->memory.memoryHeaps[i].size);
  find_queue(arena, adapter);
  if (adapter->properties.apiVersion >= VK_API_VERSION_1_1)
    query_details(arena, adapter);
  else
    adapter->obstacle = "it lacks Vulkan 1.1";
}

static Error *no_device(Arena *arena) {
  return error_new(ERROR_ENVIRONMENT, "no Vulkan device%s", advice_on_drivers(arena, NULL, 0));
}

static void destroy_instance(void *instance) { vkDestroyInstance(instance, NULL); }

Error *adapters_list(Arena *arena, Adapters *out_adapters) {
  VkApplicationInfo application = {VK_STRUCTURE_TYPE_APPLICATION_INFO, .pApplicationName = "tank",
                                   .apiVersion = VK_API_VERSION_1_2};
  // Unless it is asked, the loader hides drivers that are layered on another API.
  const char *portability = VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME;
  bool can_ask = has_extension(instance_extensions(arena), portability);
  VkInstanceCreateInfo info = {
      VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
      .flags = can_ask ? VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR : 0,
      .pApplicationInfo = &application,
      .enabledExtensionCount = can_ask,
      .ppEnabledExtensionNames = &portability,
  };
  VkInstance instance;
  VkResult result = vkCreateInstance(&info, NULL, &instance);
  if (result == VK_ERROR_INCOMPATIBLE_DRIVER) return no_device(arena);
  if (result == VK_ERROR_OUT_OF_HOST_MEMORY)  // Which is how some loaders report bad JSON.
    return error_new(ERROR_ENVIRONMENT,
                     "starting Vulkan: a driver's or layer's manifest is damaged, or the host is "
                     "out of memory; VK_LOADER_DEBUG=all shows which");
  if (result != VK_SUCCESS)
    return error_recode(vulkan_error(result, "starting Vulkan"), ERROR_ENVIRONMENT);
  arena_defer(arena, destroy_instance, instance);

  uint32_t count = 0;
  if (vkEnumeratePhysicalDevices(instance, &count, NULL) != VK_SUCCESS || !count)
    return no_device(arena);
  VkPhysicalDevice *handles = arena_alloc(arena, count, sizeof(VkPhysicalDevice));
  if (vkEnumeratePhysicalDevices(instance, &count, handles) < 0) return no_device(arena);
  *out_adapters = (Adapters){arena_alloc(arena, count, sizeof(Adapter)), count};
  for (size_t i = 0; i < count; i++) {
    out_adapters->items[i] = (Adapter){handles[i], i};
    Adapter *adapter = &out_adapters->items[i];
    describe(arena, adapter);
    adapter->matrix_shapes =
        matrix_shapes_list(arena, instance, handles[i], adapter->more_features);
  }
  return NULL;
}

// Other devices have only the host's memory, and their budgets follow its caches from moment to
// moment.
uint64_t adapter_spare_bytes(const Adapter *adapter) {
  if (!adapter->has_budget ||
      adapter->properties.deviceType != VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU)
    return UINT64_MAX;
  VkPhysicalDeviceMemoryBudgetPropertiesEXT budget = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT};
  vkGetPhysicalDeviceMemoryProperties2(
      adapter->handle, &(VkPhysicalDeviceMemoryProperties2){
                           VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2, &budget});
  for (uint32_t i = 0; i < adapter->memory.memoryHeapCount; i++) {
    VkMemoryHeap heap = adapter->memory.memoryHeaps[i];
    if (heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT && heap.size == adapter->heap_bytes)
      return budget.heapBudget[i] - MIN(budget.heapUsage[i], budget.heapBudget[i]);
  }
  return UINT64_MAX;
}

const char *adapters_advise(Arena *arena, Adapters adapters) {
  uint32_t *vendor_ids = arena_alloc(arena, adapters.count, sizeof *vendor_ids);
  for (size_t i = 0; i < adapters.count; i++) vendor_ids[i] = adapters.items[i].properties.vendorID;
  return advice_on_drivers(arena, vendor_ids, adapters.count);
}

Error *adapters_choose(Arena *arena, Adapters adapters, const char *wanted,
                       const Adapter **out_adapter) {
  const Adapter *best = NULL;
  Text present = {0};
  for (const Adapter *adapter = adapters.items; adapter < adapters.items + adapters.count;
       adapter++) {
    text_printf(&present, "\n  %zu: %s, %s", adapter->index, adapter->name, adapter->driver);
    if (adapter->obstacle) text_printf(&present, " (%s)", adapter->obstacle);
    if (adapter->obstacle ||
        !device_is_wanted(wanted, adapter->index, adapter->name, adapter->driver))
      continue;
    if (!best || rank_of(adapter) > rank_of(best)) best = adapter;
  }
  if (!best) text_puts(&present, adapters_advise(arena, adapters));
  const char *list = text_finish(&present, arena);
  if (!best && wanted)
    return error_new(ERROR_ENVIRONMENT, "no Vulkan device matches \"%s\"; there are:%s", wanted,
                     list);
  if (!best) return error_new(ERROR_ENVIRONMENT, "no Vulkan device can be used:%s", list);
  *out_adapter = best;
  return NULL;
}
