#include "runner/vulkan/advice.h"

#include <glob.h>
#include <grp.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <vulkan/vulkan.h>

#include "tank/base/text.h"
#include "tank/os/environment.h"
#include "tank/os/file.h"

#define LINE "\n  "
#define RENDER_NODES "/dev/dri/renderD*"
#define NVIDIA_NODE "/dev/nvidiactl"

enum { PCI_CLASS_DISPLAY = 0x03, PCI_VENDOR_NVIDIA = 0x10de };

typedef struct {
  uint32_t id;
  const char *name;
  const char *nodes;  // Through which its driver reaches the kernel.
  const char *container_option;
  const char *package;
} Vendor;

static const Vendor vendors[] = {
    {PCI_VENDOR_NVIDIA, "NVIDIA", NVIDIA_NODE, "--gpus all", "nvidia-vulkan-icd"},
    {0x1002, "AMD", RENDER_NODES, "--device /dev/dri", "mesa-vulkan-drivers"},
    {0x8086, "Intel", RENDER_NODES, "--device /dev/dri", "mesa-vulkan-drivers"},
};

// ---- What the kernel shows

static unsigned long read_number(Arena *arena, const char *device, const char *name) {
  Bytes text = bytes_of_string("");
  error_free(file_read(arena, path_join(arena, device, name), 1 << 16, &text));
  return strtoul((const char *)text.data, NULL, 16);
}

// A sandbox may show no bus, and only the nodes that it was given.
static bool has_gpu(Arena *arena, const Vendor *vendor) {
  bool is_there = vendor->id == PCI_VENDOR_NVIDIA && access(NVIDIA_NODE, F_OK) == 0;
  glob_t devices = {0};
  glob("/sys/bus/pci/devices/*", 0, NULL, &devices);
  for (size_t i = 0; !is_there && i < devices.gl_pathc; i++)
    is_there = read_number(arena, devices.gl_pathv[i], "vendor") == vendor->id &&
               read_number(arena, devices.gl_pathv[i], "class") >> 16 == PCI_CLASS_DISPLAY;
  globfree(&devices);
  return is_there;
}

static bool is_offered(const uint32_t *vendor_ids, size_t count, const Vendor *vendor) {
  for (size_t i = 0; i < count; i++)
    if (vendor_ids[i] == vendor->id) return true;
  return false;
}

// ---- Causes. Each adds its line, and says whether it found one.

static bool blame_variables(Text *advice) {
  static const char *const names[] = {"VK_DRIVER_FILES", "VK_ICD_FILENAMES",
                                      "VK_LOADER_DRIVERS_SELECT", "VK_LOADER_DRIVERS_DISABLE"};
  size_t size = advice->size;
  for (size_t i = 0; i < COUNT_OF(names); i++)
    if (environment_get(names[i]))
      text_printf(advice, LINE "%s=%s limits the drivers; unset it to try all that are installed.",
                  names[i], environment_get(names[i]));
  return advice->size > size;
}

static bool blame_nvidia_container(Text *advice) {
  const char *given = environment_get("NVIDIA_DRIVER_CAPABILITIES");
  if (!given && !environment_get("NVIDIA_VISIBLE_DEVICES")) return false;
  if (given && (strstr(given, "graphics") || strcmp(given, "all") == 0)) return false;
  text_puts(advice, LINE
            "NVIDIA's runtime gives a container Vulkan only if it is started with "
            "NVIDIA_DRIVER_CAPABILITIES=compute,graphics,utility.");
  return true;
}

static bool blame_permissions(Text *advice, const char *node) {
  struct stat status;
  if (access(node, R_OK | W_OK) == 0 || stat(node, &status) != 0) return false;
  const struct group *group = getgrgid(status.st_gid);
  text_printf(advice, LINE "This user may not open %s; ", node);
  if (group)
    text_printf(advice, "join the group %s, and log in again.", group->gr_name);
  else
    text_printf(advice, "start the container with --group-add %u.", status.st_gid);
  return true;
}

static bool blame_nodes(Text *advice, const Vendor *vendor) {
  glob_t nodes = {0};
  bool is_blamed = glob(vendor->nodes, 0, NULL, &nodes) != 0;
  if (is_blamed)
    text_printf(advice,
                LINE "There is no %s: load the kernel's driver, or start the container with %s.",
                vendor->nodes, vendor->container_option);
  for (size_t i = 0; !is_blamed && i < nodes.gl_pathc; i++)
    is_blamed = blame_permissions(advice, nodes.gl_pathv[i]);
  globfree(&nodes);
  return is_blamed;
}

static void explain_vendor(Text *advice, const Vendor *vendor) {
  text_printf(advice, LINE "This machine has an %s GPU that no Vulkan driver offers.",
              vendor->name);
  if (blame_variables(advice) || blame_nodes(advice, vendor) ||
      (vendor->id == PCI_VENDOR_NVIDIA && blame_nvidia_container(advice)))
    return;
  text_printf(advice, LINE "Install its Vulkan driver, or a newer one (on Debian, %s).",
              vendor->package);
}

// ---- What the loader says

static VKAPI_ATTR VkBool32 VKAPI_CALL quote(VkDebugUtilsMessageSeverityFlagBitsEXT severity,
                                            VkDebugUtilsMessageTypeFlagsEXT types,
                                            const VkDebugUtilsMessengerCallbackDataEXT *data,
                                            void *advice) {
  if (!strstr(text_string(advice), data->pMessage))
    text_printf(advice, LINE "The loader says: %s", data->pMessage);
  return VK_FALSE;
}

// Only the loader knows which manifests it read, and which libraries would not load.
static void quote_loader(Text *advice) {
  VkDebugUtilsMessengerCreateInfoEXT messenger = {
      VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
      .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
      .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_GENERAL_BIT_EXT,
      .pfnUserCallback = quote,
      .pUserData = advice,
  };
  VkInstanceCreateInfo info = {
      VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
      &messenger,
      .enabledExtensionCount = 1,
      .ppEnabledExtensionNames = &(const char *){VK_EXT_DEBUG_UTILS_EXTENSION_NAME},
  };
  VkInstance instance;
  if (vkCreateInstance(&info, NULL, &instance) == VK_SUCCESS) vkDestroyInstance(instance, NULL);
}

const char *advice_on_drivers(Arena *arena, const uint32_t *vendor_ids, size_t count) {
  Text advice = {0};
  for (const Vendor *vendor = vendors; vendor < vendors + COUNT_OF(vendors); vendor++)
    if (!is_offered(vendor_ids, count, vendor) && has_gpu(arena, vendor))
      explain_vendor(&advice, vendor);
  if (!count && !advice.size && !blame_variables(&advice))
    text_puts(&advice, LINE
              "Install your GPU's Vulkan driver, or Mesa's, which also runs on the CPU (on Debian, "
              "mesa-vulkan-drivers).");
  if (advice.size) quote_loader(&advice);
  return text_finish(&advice, arena);
}
