// IREE, through the user's own iree-compile, iree-run-module and iree-benchmark-module.
#include "runner/backends/iree.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runner/device_choice.h"
#include "tank/base/words.h"
#include "tank/os/file.h"

#define CALL "--device={device} --module={compiled} --function={function} {run_flags}"
#define INPUTS "--input=@{inputs}"

enum { MAX_REPORT_BYTES = 256 << 20 };

// ---- The compiler's flags

static bool has_flag(const Target *target, const char *flag) {
  size_t length = strcspn(flag, "=");
  for (size_t i = 0; i < target->flag_count; i++)
    if (strcspn(target->flags[i], "=") == length && !strncmp(target->flags[i], flag, length))
      return true;
  return false;
}

static bool passes_f64(const Artifact *artifact) {
  bool found = false;
  for (size_t i = 0; i < artifact->input_count; i++)
    found |= artifact->inputs[i].dtype == DTYPE_F64;
  for (size_t i = 0; i < artifact->output_count; i++)
    found |= artifact->outputs[i].dtype == DTYPE_F64;
  for (size_t i = 0; i < artifact->weight_count; i++)
    found |= artifact->weights[i].tensor.dtype == DTYPE_F64;
  return found;
}

const char *iree_default_flags(Arena *arena, const Artifact *artifact, const Target *target,
                               const char *device) {
  bool is_cpu = target->backend == &iree_cpu_backend;
  const struct {
    bool applies;
    const char *flag;
  } defaults[] = {
      // Without this flag, IREE changes f64 to f32 in the function's signature.
      {passes_f64(artifact), "--iree-input-demote-f64-to-f32=false"},
      {is_cpu, "--iree-hal-target-device=local"},
      {is_cpu, "--iree-hal-local-target-device-backends=llvm-cpu"},
      {is_cpu, "--iree-llvmcpu-target-cpu=host"},
      {!is_cpu, "--iree-hal-target-device=vulkan"},
      // For a GPU we do not guess: code for the wrong target can run, and give wrong numbers.
      {!is_cpu && pattern_found_in("llvmpipe", device), "--iree-vulkan-target=llvmpipe"},
  };
  const char *flags = "";
  for (size_t i = 0; i < COUNT_OF(defaults); i++)
    if (defaults[i].applies && !has_flag(target, defaults[i].flag))
      flags = arena_printf(arena, "%s %s", flags, defaults[i].flag);
  return flags;
}

// ---- Devices

static const char *field(Arena *arena, const char *text, const char *marker) {
  const char *value = tool_text_after(arena, text, marker);
  return value ? value : "";
}

static int preference(const char *type) {
  return strstr(type, "discrete") ? 3 : strstr(type, "integrated") ? 2 : !strstr(type, "cpu");
}

static Error *choose_vulkan_device(External *session, Platform *out_platform) {
  static const char heading[] = "# --device=";
  Arena *arena = session->arena;
  const char *wanted = session->target->device, *dump, *others = "";
  Error *err = tool_ask(arena, session->target, "iree-run-module --dump_devices=vulkan", &dump);
  if (err) return err;

  int best = -1;
  size_t index = 0;
  for (const char *at = dump; (at = strstr(at, heading)); at++, index++) {
    const char *next = strstr(at + 1, heading);
    const char *part = next ? arena_strndup(arena, at, (size_t)(next - at)) : at;
    const char *name = tool_text_after(arena, part, "\nname:"),
               *type = field(arena, part, "\ntype:");
    Platform platform = {
        .device = name ? name : field(arena, part, "\n#   "),  // Older releases give only this.
        .driver = arena_printf(arena, "%s %s", field(arena, part, "\ndriver:"),
                               field(arena, part, "\ndriver_info:")),
        .is_cpu = strstr(type, "cpu"),
    };
    others = arena_printf(arena, "%s%s%zu: %s", others, index ? ", " : "", index, platform.device);
    if (!device_is_wanted(wanted, index, platform.device, platform.driver) ||
        preference(type) <= best)
      continue;
    best = preference(type);
    session->device = field(arena, part, heading);
    *out_platform = platform;
  }
  if (index == 0)
    return error_new(ERROR_ENVIRONMENT,
                     "IREE finds no Vulkan device; note that releases before 3.12 hide lavapipe");
  if (best >= 0) return NULL;
  return error_new(ERROR_ENVIRONMENT, "no Vulkan device matches \"%s\"; IREE finds %s", wanted,
                   others);
}

static Error *set_up_vulkan(External *session, Platform *out_platform) {
  Error *err = choose_vulkan_device(session, out_platform);
  if (err) return err;
  if (!pattern_found_in("llvmpipe", out_platform->device) &&
      !has_flag(session->target, "--iree-vulkan-target"))
    puts("IREE's default Vulkan target has no 64-bit integers. Name yours: --iree-vulkan-target=");
  return NULL;
}

// When it links, IREE passes $TMPDIR to a shell unquoted, and LLVM treats a % in it as a wildcard.
// So a folder with special characters in its name is reached through /proc/PID/fd instead.
static void rename_scratch(Arena *arena) {
  const char *path = getenv("TMPDIR");
  if (!path || (word_quote(arena, path) == path && !strchr(path, '%'))) return;
  int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (fd >= 0) setenv("TMPDIR", arena_printf(arena, "/proc/%d/fd/%d", getpid(), fd), 1);
}

static Error *set_up_cpu(External *session, Platform *out_platform) {
  Arena *arena = session->arena;
  rename_scratch(arena);
  Bytes facts;
  Error *err = file_read(arena, "/proc/cpuinfo", MAX_REPORT_BYTES, &facts);
  if (err) return error_recode(err, ERROR_ENVIRONMENT);
  const char *text = (const char *)facts.data, *wanted = session->target->device;
  const char *name = tool_text_after(arena, text, "model name\t:");
  session->device = wanted && !strcmp(wanted, "local-sync") ? wanted : "local-task";
  *out_platform = (Platform){.device = name ? name : "cpu", session->device, .is_cpu = true};
  if (wanted && strcasecmp(wanted, "cpu") != 0 &&
      !device_is_wanted(wanted, 0, name, session->device))
    return error_new(ERROR_ENVIRONMENT, "\"%s\" is not \"cpu\", and does not match %s", wanted,
                     out_platform->device);
  return NULL;
}

static Error *open_iree(External *session, Error *(*set_up)(External *, Platform *),
                        Session **out_session, Platform *out_platform) {
  Arena *arena = session->arena;
  Digest *compiler = arena_alloc(arena, 1, sizeof *compiler);
  session->compiler = compiler;

  const char *answer;
  Error *err = tool_identify(arena, session->target, "iree-compile --version", &answer, compiler);
  if (err || (err = set_up(session, out_platform))) {
    external_close(session);
    return err;
  }
  session->compile_template = arena_printf(
      arena, "iree-compile {ir} -o {compiled} {flags}%s",
      iree_default_flags(arena, session->artifact, session->target, out_platform->device));
  // Only a released build prints its revision, after an "@".
  const char *version = field(arena, answer, "IREE compiler version");
  out_platform->build = strchr(version, '@')
                            ? arena_printf(arena, "IREE %s", version)
                            : arena_printf(arena, "IREE, local build %.12s", compiler->hex);
  *out_session = session;
  return NULL;
}

static Error *open_vulkan(const Artifact *artifact, const Target *target, Session **out_session,
                          Platform *out_platform) {
  return open_iree(external_create(artifact, target), set_up_vulkan, out_session, out_platform);
}

static Error *open_cpu(const Artifact *artifact, const Target *target, Session **out_session,
                       Platform *out_platform) {
  return open_iree(external_create(artifact, target), set_up_cpu, out_session, out_platform);
}

// ---- Running

// IREE writes no .npy file of bf16. It writes the bare elements, and prints the shape when asked
// for no file: "result[1]: hal.buffer_view\n2x3xbf16=...".
static Error *read_bf16(Arena *arena, const char *path, const char *printed, size_t index,
                        Tensor *out_tensor) {
  const char *marker = arena_printf(arena, "result[%zu]: hal.buffer_view\n", index);
  char *at = (char *)field(arena, printed, marker);
  Tensor tensor = {.dtype = DTYPE_BF16};
  for (; isdigit((unsigned char)*at) && tensor.shape.rank < MAX_RANK; at += *at == 'x')
    tensor.shape.dims[tensor.shape.rank++] = strtoll(at, &at, 10);
  Bytes elements;
  Error *err;
  if ((err = shape_check(&tensor.shape, tensor.dtype)) || (err = file_map(arena, path, &elements)))
    return error_recode(err, ERROR_CRASH);
  // A bf16 input that is returned unchanged prints as "*16", the opaque type of its .npy file.
  bool is_bf16 = strncmp(at, "bf16=", 5) == 0 || strncmp(at, "*16=", 4) == 0;
  if (!is_bf16 || elements.size != tensor_size_bytes(&tensor))
    return error_new(ERROR_CRASH, "IREE's output %zu is not the bf16 tensor it should be", index);
  tensor.data = elements.data;
  *out_tensor = tensor;
  return NULL;
}

static Error *run_once(External *session, Arena *arena, Workspace *workspace, Tensor *out_outputs) {
  const Artifact *artifact = session->artifact;
  bool has_bf16 = false;
  for (size_t i = 0; i < artifact->output_count; i++) {
    if (artifact->outputs[i].dtype != DTYPE_BF16) continue;
    workspace->outputs[i] = arena_printf(arena, "%s.bin", workspace->outputs[i]);
    has_bf16 = true;
  }
  const char *printed = "";
  Error *err = external_run(session, arena, workspace,
                            "iree-run-module " CALL " " INPUTS " --output=@{outputs}", &printed);
  if (err && strstr(printed, "INCOMPATIBLE;")) err->code = ERROR_UNSUPPORTED;
  if (!err && has_bf16)
    err =
        external_run(session, arena, workspace,
                     "iree-run-module " CALL " " INPUTS " --output_max_element_count=1", &printed);
  for (size_t i = 0; !err && i < artifact->output_count; i++)
    err = artifact->outputs[i].dtype == DTYPE_BF16
              ? read_bf16(arena, workspace->outputs[i], printed, i, &out_outputs[i])
              : external_read_output(session, arena, workspace, i, &out_outputs[i]);
  return err;
}

static const char *benchmark_template(Arena *arena, size_t inference_count) {
  return arena_printf(arena,
                      "iree-benchmark-module " CALL
                      " --benchmark_repetitions=%zu"
                      " --benchmark_min_time=1x --time_unit=ms --benchmark_out={timings}"
                      " --benchmark_out_format=json --benchmark_display_aggregates_only " INPUTS,
                      inference_count);
}

// Runs one extra inference and discards its time, since the driver compiles during the first.
static Error *take_samples(External *session, Arena *arena, const Workspace *workspace,
                           size_t repeat, Execution *execution) {
  Bytes text;
  json_t *report, *row;
  Error *err = external_time(session, arena, workspace, benchmark_template(arena, repeat + 1));
  if (err) return err;
  if ((err = file_read(arena, workspace->timings, MAX_REPORT_BYTES, &text)) ||
      (err = json_parse(arena, "iree-benchmark-module's report", text, &report)))
    return error_recode(err, ERROR_CRASH);
  size_t i;
  json_array_foreach (json_object_get(report, "benchmarks"), i, row) {
    if (json_integer_value(json_object_get(row, "repetition_index")) == 0) continue;
    *ARENA_PUSH(arena, execution->samples_ms, execution->sample_count) =
        json_number_value(json_object_get(row, "real_time"));
  }
  if (execution->sample_count == repeat) return NULL;
  return error_new(ERROR_CRASH, "iree-benchmark-module gave %zu of %zu timings",
                   execution->sample_count, repeat);
}

static Error *execute(Session *session, Executable *workspace, const Inference *inference,
                      Arena *arena, Execution *execution) {
  Error *err = run_once(session, arena, workspace, execution->outputs);
  if (!err && inference->repeat)
    err = take_samples(session, arena, workspace, inference->repeat, execution);
  if (err || !((External *)session)->target->profile) return err;
  // The verdict does not rest on the profiler, which older releases lack.
  err = iree_profile(session, arena, workspace, benchmark_template(arena, 2), execution);
  if (err) printf("There is no profile: %s\n", err->message);
  error_free(err);
  return NULL;
}

const Backend iree_vulkan_backend = {"iree-vulkan", open_vulkan,    external_compile,
                                     execute,       external_close, .is_external = true};
const Backend iree_cpu_backend = {"iree-cpu", open_cpu,       external_compile,
                                  execute,    external_close, .is_external = true};
