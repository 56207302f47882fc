#include "runner/vulkan/session.h"

#include <inttypes.h>

#include "runner/compiler/read.h"
#include "runner/vulkan/spirv.h"
#include "runner/vulkan/workers.h"
#include "tank/base/version.h"
#include "tank/mlir/expand.h"
#include "tank/os/clock.h"
#include "tank/os/file.h"
#include "tank/os/parallel.h"

// ---- Opening. Its three parts each take tens of milliseconds, and run side by side.

typedef enum { START_GLSLANG, OPEN_MODULE, OPEN_DEVICE, PART_COUNT } Part;

typedef struct {
  VulkanSession *session;
  Device *device;
  Error *errors[PART_COUNT];
} Opening;

static Error *open_module(VulkanSession *session) {
  Error *err = module_open("model.mlir", session->artifact->ir, &session->module);
  if (!err) err = expand_module(session->module);
  if (!err) err = module_run_passes(session->module, READ_PASSES);
  return err ? err
             : module_find_function(session->module, session->artifact->function,
                                    &session->function);
}

static void open_part(void *context, size_t part) {
  Opening *opening = context;
  VulkanSession *session = opening->session;
  if (part == START_GLSLANG) spirv_prepare();
  if (part == OPEN_MODULE) opening->errors[part] = open_module(session);
  if (part == OPEN_DEVICE)
    opening->errors[part] = device_open(session->arena, session->target, &opening->device);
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
  if (adapter->properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU) workers_spread();
  session->residents = (Residents){opening.device, {arena}};
  session->open_ms = clock_now_ms() - start_ms;
  *out_platform = (Platform){adapter->name, adapter->driver, "tank " TANK_VERSION,
                             adapter->properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU};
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

// Without shaderInt64, kernels read only the low half of an i64.
static Error *check_low_halves(Arena *arena, const Stage *stage, const void *data) {
  for (size_t i = 0; stage->dtype == DTYPE_I64 && i < shape_count(&stage->shape); i++) {
    int64_t value = dtype_load_i64(DTYPE_I64, data, i);
    if (value != (int32_t)value)
      return error_new(ERROR_UNSUPPORTED,
                       "%s%s is %" PRId64
                       ", which needs more than 32 bits, and the device lacks shaderInt64",
                       stage->label, shape_describe_index(arena, &stage->shape, i), value);
  }
  return NULL;
}

static Error *check_without_int64(Arena *arena, const Plan *plan, const Tensor *inputs) {
  Error *err = NULL;
  for (size_t i = 0; !err && i < plan->program->inputs.count; i++)
    err = check_low_halves(arena, plan->program->inputs.items[i], inputs[i].data);
  for (size_t i = 0; !err && i < plan->residents.count; i++)
    err = check_low_halves(arena, plan->residents.items[i], plan->residents.items[i]->data);
  return err;
}

static Error *dump_text(Arena *arena, const Plan *plan, const char *directory) {
  Error *err = file_write(path_join(arena, directory, "plan.txt"),
                          bytes_of_string(plan_describe(arena, plan)));
  for (size_t i = 0; !err && i < plan->source_count; i++)
    err = file_write(arena_printf(arena, "%s/shader_%zu.comp", directory, i),
                     bytes_of_string(plan->sources[i]));
  return err;
}

static Error *dump_spirv(Arena *arena, const Executable *executable, const char *directory) {
  Error *err = NULL;
  for (size_t i = 0; !err && i < executable->plan->source_count; i++)
    err = file_write(arena_printf(arena, "%s/shader_%zu.spv", directory, i),
                     executable->pipelines[i].spirv);
  return err;
}

static Error *compile(VulkanSession *session, Arena *arena, const Tensor *inputs,
                      size_t guessed_steps, Executable **out_executable) {
  const Artifact *artifact = session->artifact;
  const Tuning *tuning = &session->residents.device->tuning;
  const char *dump = session->target->dump_directory;
  Argument *arguments = NULL;
  size_t count = 0;
  for (size_t i = 0; i < artifact->input_count; i++)
    *ARENA_PUSH(arena, arguments, count) = (Argument){artifact->inputs[i].name, inputs[i]};
  for (size_t i = 0; i < artifact->weight_count; i++)
    *ARENA_PUSH(arena, arguments, count) =
        (Argument){artifact->weights[i].name, artifact->weights[i].tensor, .is_resident = true};

  Program *program;
  Plan *plan;
  Error *err;
  ReadRequest request = {session->function, arguments, count, session->arena, guessed_steps};
  if ((err = program_read(arena, &request, &program))) return err;
  if ((err = plan_create(program, tuning, &plan))) return err;
  if (!tuning->has_int64 && (err = check_without_int64(arena, plan, inputs))) return err;
  // The text comes first, so that it is there if the driver's compiler crashes.
  if (dump && (err = dump_text(arena, plan, dump))) return err;
  if ((err = executable_create(arena, &session->residents, plan, out_executable))) return err;
  return dump ? dump_spirv(arena, *out_executable, dump) : NULL;
}

// Runs a program that has guessed its loops' steps. ERROR_CONFLICT if they were too few.
static Error *try_guess(Arena *arena, const Executable *executable, const Tensor *inputs) {
  VkCommandBuffer commands;
  Error *err = commands_begin(arena, executable->device, &commands);
  if (err) return err;
  executable_stage(executable, inputs);
  executable_record_reset(executable, commands);
  executable_record_uploads(executable, commands);
  for (size_t i = 0; i < executable->plan->dispatch_count; i++) {
    if (executable->plan->dispatches[i].starts_job &&
        ((err = commands_finish(executable->device, commands)) ||
         (err = commands_begin(arena, executable->device, &commands))))
      return err;
    commands_barrier(commands);
    executable_record_dispatch(executable, commands, i);
  }
  executable_record_readbacks(executable, commands);
  err = commands_finish(executable->device, commands);
  return err ? err : executable_collect(executable, arena, &(Tensor *){NULL});
}

Error *session_compile(VulkanSession *session, Arena *arena, const Tensor *inputs,
                       Executable **out_executable) {
  for (size_t guessed_steps = 4;; guessed_steps *= 4) {
    Error *err = compile(session, arena, inputs, guessed_steps, out_executable);
    if (!err && (*out_executable)->plan->program->has_guess)
      err = try_guess(arena, *out_executable, inputs);
    if (!error_is(err, ERROR_CONFLICT)) return err;
    error_free(err);
  }
}

Error *session_collect(const VulkanSession *session, const Executable *executable, Arena *arena,
                       Tensor **out_outputs) {
  const Artifact *artifact = session->artifact;
  Error *err = executable_collect(executable, arena, out_outputs);
  for (size_t i = 0;
       !err && i < artifact->output_count && i < executable->plan->program->outputs.count; i++) {
    DType *dtype = &(*out_outputs)[i].dtype;
    if (dtype_is_alike(*dtype, artifact->outputs[i].dtype)) *dtype = artifact->outputs[i].dtype;
  }
  return err;
}
