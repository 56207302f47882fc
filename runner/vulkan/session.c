#include "runner/vulkan/session.h"

#include <malloc.h>

#include "runner/vulkan/capabilities.h"
#include "runner/vulkan/choose_target.h"
#include "runner/vulkan/shader_report.h"
#include "runner/vulkan/spirv.h"
#include "runner/vulkan/workers.h"
#include "tank/artifact/state.h"
#include "tank/base/version.h"
#include "tank/mlir/expand.h"
#include "tank/mlir/specialize.h"
#include "tank/os/clock.h"
#include "tank/os/file.h"
#include "tank/os/parallel.h"

// ---- Opening. Its three parts each take tens of milliseconds, and run side by side.

typedef enum { START_GLSLANG, OPEN_MODULE, OPEN_DEVICE, PART_COUNT } Part;

typedef struct {
  VulkanSession *session;
  OpenDevice *device;
  Error *errors[PART_COUNT];
} Opening;

static Error *open_module(VulkanSession *session) {
  Error *err = module_open("model.mlir", session->artifact->ir, &session->module);
  if (!err) err = expand_module(session->module);
  if (!err) err = module_generalize(session->module);
  if (!err)
    err = module_find_function(session->module, session->artifact->function, &session->function);
  if (err || !session->artifact->carry_count) return err;
  return specialize_check_signature(session->function, session->artifact);
}

static void open_part(void *context, size_t part) {
  Opening *opening = context;
  VulkanSession *session = opening->session;
  if (part == START_GLSLANG) spirv_prepare();
  if (part == OPEN_MODULE) opening->errors[part] = open_module(session);
  if (part == OPEN_DEVICE)
    opening->errors[part] = open_device(session->arena, session->target, &opening->device);
}

Error *session_open(const Artifact *artifact, const Target *target, VulkanSession **out_session,
                    Platform *out_platform) {
  double start_ms = clock_now_ms();
  Arena *arena = arena_create();
  VulkanSession *session = arena_alloc(arena, 1, sizeof *session);
  *session = (VulkanSession){arena, artifact, target};
  Opening opening = {session};
  parallel_for(PART_COUNT, open_part, &opening);
  if (opening.errors[OPEN_DEVICE] || opening.errors[OPEN_MODULE]) {
    session_close(session);
    if (!opening.errors[OPEN_DEVICE]) return opening.errors[OPEN_MODULE];
    error_free(opening.errors[OPEN_MODULE]);
    return opening.errors[OPEN_DEVICE];
  }
  const Adapter *adapter = opening.device->adapter;
  if (adapter_is_cpu(adapter)) workers_spread();
  session->residents = (Residents){opening.device, {arena}};
  session->open_ms = clock_now_ms() - start_ms;
  *out_platform = (Platform){adapter->name, adapter->driver, "tank " TANK_VERSION,
                             adapter_is_cpu(adapter), capabilities_offered(arena, adapter)};
  out_platform->off_flags = choices_off_flags(arena, &opening.device->target.choices);
  *out_session = session;
  return NULL;
}

void session_close(VulkanSession *session) {
  if (!session) return;
  Module *module = session->module;  // The device may be reading its constants in place.
  arena_destroy(session->arena);
  module_close(module);
}

// ---- Compiling

static Error *dump_listings(Arena *arena, const Compilation *compilation, const char *directory) {
  Error *err = NULL;
  for (size_t i = 0; !err && i < compilation->listing_count; i++)
    err = file_write(path_join(arena, directory, compilation->listings[i].file_name),
                     bytes_of_string(compilation->listings[i].text));
  return err;
}

static Error *dump_plan(Arena *arena, const Plan *plan, const char *directory) {
  return file_write(path_join(arena, directory, "plan.txt"),
                    bytes_of_string(plan_print(arena, plan)))
             ?: shaders_write(plan->shaders, plan->shader_count, directory);
}

Error *session_compile(VulkanSession *session, Arena *arena, const Inference *inference,
                       VulkanExecutable **out_executable) {
  const Artifact *artifact = session->artifact;
  const char *dump = inference->dump_directory;
  Argument *arguments = NULL;
  size_t count = 0;
  for (size_t i = 0; i < artifact->input_count; i++) {
    const Carry *carry = carry_of_input(artifact, i);
    *ARENA_PUSH(arena, arguments, count) =
        (Argument){artifact->inputs[i].name, inference->inputs[i], .is_carried = carry != NULL,
                   .next = carry ? carry->output : 0};
  }
  for (size_t i = 0; i < artifact->weight_count; i++)
    *ARENA_PUSH(arena, arguments, count) =
        (Argument){artifact->weights[i].name, artifact->weights[i].tensor, .is_resident = true};

  Compilation compilation;
  ReadRequest request = {session->function, arguments, count, session->arena};
  Error *err =
      compile(arena, &request, &session->residents.device->target, dump != NULL, &compilation);
  // The text is written first, so that it is there if the driver's compiler crashes.
  if (dump) err = error_first(err, dump_listings(arena, &compilation, dump));
  if (!err && dump) err = dump_plan(arena, &compilation.plan, dump);
  if (!err)
    err =
        executable_create(arena, session->target, &session->residents, compilation, out_executable);
  if (!err && dump)
    err = shaders_write(compilation.plan.shaders, compilation.plan.shader_count, dump)
              ?: shaders_write_disassembly(&(*out_executable)->player, dump);
  malloc_trim(0);  // What the compilers freed would otherwise stay resident beside the weights.
  return err;
}

Error *session_collect(const VulkanSession *session, const VulkanExecutable *executable,
                       Arena *arena, Tensor **out_outputs) {
  const Artifact *artifact = session->artifact;
  Error *err = executable_collect(executable, arena, out_outputs);
  for (size_t i = 0;
       !err && i < artifact->output_count && i < executable->player.plan->output_count; i++) {
    DType *dtype = &(*out_outputs)[i].dtype;
    if (dtype_is_alike(*dtype, artifact->outputs[i].dtype)) *dtype = artifact->outputs[i].dtype;
  }
  return err;
}
