// The loader's protocol for a layer: take our link from the chain, and call the next layer. A layer
// is one file that includes this one and defines layer_hooks. It serves one device at a time.
#pragma once

#include <assert.h>
#include <string.h>
#include <vulkan/vk_layer.h>

#include "tank/base/memory.h"

typedef struct {
  const char *name;
  PFN_vkVoidFunction function;
  PFN_vkVoidFunction next;  // What it stands before, if that is a function of the instance.
} Hook;

#define HOOK(name, function) {#name, (PFN_vkVoidFunction)(function)}

// Ended by one without a name.
static Hook *layer_hooks(void);

static const Hook *hook_find(const Hook *hooks, const char *name) {
  while (hooks->name && strcmp(hooks->name, name) != 0) hooks++;
  return hooks;
}

static PFN_vkGetInstanceProcAddr next_instance_function;
static PFN_vkGetDeviceProcAddr next_device_function;
static VkInstance current_instance;
static VkDevice current_device;

static inline PFN_vkVoidFunction hook_next(const char *name) {
  PFN_vkVoidFunction next = hook_find(layer_hooks(), name)->next;
  assert(next);
  return next;
}

#define NEXT_OF_INSTANCE(name) ((PFN_##name)hook_next(#name))
#define NEXT(name) ((PFN_##name)next_device_function(current_device, #name))

static VkResult chain_create_instance(const VkInstanceCreateInfo *info,
                                      const VkAllocationCallbacks *allocator,
                                      VkInstance *out_instance) {
  VkLayerInstanceCreateInfo *link = (VkLayerInstanceCreateInfo *)info->pNext;
  while (link->sType != VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO ||
         link->function != VK_LAYER_LINK_INFO)
    link = (VkLayerInstanceCreateInfo *)link->pNext;
  next_instance_function = link->u.pLayerInfo->pfnNextGetInstanceProcAddr;
  link->u.pLayerInfo = link->u.pLayerInfo->pNext;
  VkResult result = ((PFN_vkCreateInstance)next_instance_function(NULL, "vkCreateInstance"))(
      info, allocator, out_instance);
  if (result != VK_SUCCESS) return result;
  current_instance = *out_instance;
  // Asked later, the loader would answer with the top of the chain.
  for (Hook *hook = layer_hooks(); hook->name; hook++)
    hook->next = next_instance_function(current_instance, hook->name);
  return result;
}

static VkResult chain_create_device(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                                    const VkAllocationCallbacks *allocator, VkDevice *out_device) {
  VkLayerDeviceCreateInfo *link = (VkLayerDeviceCreateInfo *)info->pNext;
  while (link->sType != VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO ||
         link->function != VK_LAYER_LINK_INFO)
    link = (VkLayerDeviceCreateInfo *)link->pNext;
  next_device_function = link->u.pLayerInfo->pfnNextGetDeviceProcAddr;
  link->u.pLayerInfo = link->u.pLayerInfo->pNext;
  VkResult result = ((PFN_vkCreateDevice)next_instance_function(
      current_instance, "vkCreateDevice"))(physical, info, allocator, out_device);
  current_device = *out_device;
  return result;
}

static PFN_vkVoidFunction find_hook(const char *name);

static PFN_vkVoidFunction device_function(VkDevice device, const char *name) {
  return find_hook(name) ?: next_device_function(device, name);
}

static PFN_vkVoidFunction instance_function(VkInstance instance, const char *name) {
  return find_hook(name) ?: next_instance_function(instance, name);
}

static PFN_vkVoidFunction find_hook(const char *name) {
  const Hook own[] = {HOOK(vkGetInstanceProcAddr, instance_function),
                      HOOK(vkGetDeviceProcAddr, device_function),
                      HOOK(vkCreateInstance, chain_create_instance),
                      HOOK(vkCreateDevice, chain_create_device),
                      {0}};
  return hook_find(layer_hooks(), name)->function ?: hook_find(own, name)->function;
}

VkResult vkNegotiateLoaderLayerInterfaceVersion(VkNegotiateLayerInterface *pVersionStruct) {
  pVersionStruct->loaderLayerInterfaceVersion = 2;
  pVersionStruct->pfnGetInstanceProcAddr = instance_function;
  pVersionStruct->pfnGetDeviceProcAddr = device_function;
  pVersionStruct->pfnGetPhysicalDeviceProcAddr = NULL;
  return VK_SUCCESS;
}
