// Any compiler, through the user's own command templates.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "runner/backends/external.h"
#include "tank/os/file.h"

enum { MAX_TIMINGS_BYTES = 16 << 20 };

static bool mentions(const Target *target, const char *placeholder) {
  return (target->run_command && strstr(target->run_command, placeholder)) ||
         (target->compile_command && strstr(target->compile_command, placeholder));
}

static Error *check_commands(Arena *arena, const Target *target) {
  if (target->compiles_only && !target->compile_command)
    return error_new(ERROR_INPUT, "to compile only, the command back end needs a compile command");
  if (!target->compiles_only && !target->run_command)
    return error_new(ERROR_INPUT, "the command back end needs a run command");
  Error *err;
  if ((target->run_command && (err = external_check_template(arena, target->run_command))) ||
      (target->compile_command && (err = external_check_template(arena, target->compile_command))))
    return err;
  if (target->run_command && !strstr(target->run_command, "{outputs}"))
    return error_new(ERROR_INPUT, "the run command has no {outputs} to write to");
  if (target->flag_count && !mentions(target, "{flags}"))
    return error_new(ERROR_INPUT, "there are flags, but no command has {flags}");
  if (target->run_flag_count && !mentions(target, "{run_flags}"))
    return error_new(ERROR_INPUT, "there are run flags, but no command has {run_flags}");
  return NULL;
}

static Error *open_command(const Artifact *artifact, const Target *target, Session **out_session,
                           Platform *out_platform) {
  External *session = external_create(artifact, target);
  Arena *arena = session->arena;
  session->compile_template = target->compile_command;
  if (target->device) session->device = target->device;

  const char *version = "";
  if (target->version_command) {
    Digest *compiler = arena_alloc(arena, 1, sizeof *compiler);
    Error *err = tool_identify(arena, target, target->version_command, &version, compiler);
    if (err) {
      external_close(session);
      return err;
    }
    session->compiler = compiler;
  }
  *out_platform = (Platform){
      .device = session->device,
      .build = tool_text_after(arena, version + strspn(version, " \t\r\n"), ""),
      .is_cpu = strcasecmp(session->device, "cpu") == 0,
  };
  *out_session = session;
  return NULL;
}

// The file lists times in milliseconds, separated by white space.
static Error *read_timings(Arena *arena, const char *path, Execution *execution) {
  Bytes text;
  Error *err = file_read(arena, path, MAX_TIMINGS_BYTES, &text);
  if (err) return error_prefix(error_recode(err, ERROR_CRASH), "reading the runner's timings");
  for (char *at = (char *)text.data, *end; *(at += strspn(at, " \t\r\n")); at = end) {
    double sample_ms = strtod(at, &end);
    if (end == at || !isfinite(sample_ms) || sample_ms < 0)
      return error_new(ERROR_CRASH, "the runner's timings have \"%.20s\" for milliseconds", at);
    *ARENA_PUSH(arena, execution->samples_ms, execution->sample_count) = sample_ms;
  }
  return NULL;
}

static Error *execute(Session *opaque, Executable *executable, const Inference *inference,
                      Arena *arena, Execution *execution) {
  External *session = opaque;
  const Workspace *workspace = executable;
  const char *template = session->target->run_command;
  bool is_timed = inference->repeat && strstr(template, "{timings}");
  Error *err = is_timed ? external_trace_once(session, arena, workspace, template)
                              ?: external_time(session, arena, workspace, template)
                        : external_run(session, arena, workspace, template, NULL);
  for (size_t i = 0; !err && i < session->artifact->output_count; i++)
    err = external_read_output(session, arena, workspace, i, &execution->outputs[i]);
  if (err || !is_timed) return err;
  return read_timings(arena, workspace->timings, execution);
}

const Backend command_backend = {"command",
                                 open_command,
                                 external_compile,
                                 execute,
                                 external_close,
                                 .is_external = true,
                                 .check_commands = check_commands};
