// Each child has a watchdog: a sibling process that sleeps until we die, and then kills the child's
// group and removes its scratch folder. The kernel's own parent-death signal would reach only the
// child.
//
// Child and parent talk over a socket, in frames. The child waits for each to be acknowledged, so
// all that is in the log pipe at that moment was written before the frame.
#include "tank/os/process.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tank/base/text.h"
#include "tank/os/clock.h"
#include "tank/os/crash.h"
#include "tank/os/file.h"

enum {
  LOG_HEAD_BYTES = 256 << 10,
  LOG_TAIL_BYTES = 256 << 10,  // At least; up to twice that.
  PIPE_BYTES = 64 << 10,
  // How often to poll for a child's exit. Its descriptors may stay open if a grandchild has
  // inherited them.
  CHECK_INTERVAL_MS = 200,
  // A process stuck inside a driver may outlive SIGKILL, and must not hang us too.
  KILL_TIMEOUT_MS = 10000,
};

typedef enum { FRAME_REPLY, FRAME_RETURN, FRAME_ERROR } FrameKind;

typedef struct {
  FrameKind kind;
  ErrorCode code;
  uint64_t size_bytes;
  uint64_t peak_bytes;
} Frame;

struct Channel {
  int fd;
};

struct Process {
  Arena *arena;  // Holds the process and its scratch folder.
  pid_t child;   // 0 once it is gone.
  pid_t watchdog;
  int channel;  // Each is -1 once it is closed.
  int output;
  const char *scratch;
  CrashSite *crash;  // Shared with the child.
  double timeout_ms;
  double since_ms;  // The last report.
  bool is_program;  // It runs another program, so it ends with an exit status and not with a frame.

  Text log;
  size_t dropped_bytes;

  Frame frame;
  void *payload;
  size_t received_bytes;  // Of the frame and then its payload.
  Error *fault;           // An error of the parent's, while reading from the child.
};

// ---- In the child

static uint64_t peak_of(const struct rusage *usage) { return (uint64_t)usage->ru_maxrss * 1024; }

static Error *send_frame(Channel *channel, Frame frame, const Bytes *parts, size_t part_count) {
  struct rusage own, children;
  getrusage(RUSAGE_SELF, &own);
  getrusage(RUSAGE_CHILDREN, &children);
  frame.peak_bytes = MAX(peak_of(&own), peak_of(&children));
  for (size_t i = 0; i < part_count; i++) frame.size_bytes += parts[i].size;
  fflush(NULL);

  const char *name = "to the parent process";
  Error *err = file_write_all(channel->fd, name, (Bytes){(uint8_t *)&frame, sizeof frame});
  for (size_t i = 0; !err && i < part_count; i++) err = file_write_all(channel->fd, name, parts[i]);
  char acknowledgement;
  if (!err && TEMP_FAILURE_RETRY(read(channel->fd, &acknowledgement, 1)) != 1)
    err = error_new(ERROR_ENVIRONMENT, "the parent process is gone");
  return err;
}

Error *channel_send(Channel *channel, const Bytes *parts, size_t part_count) {
  return send_frame(channel, (Frame){.kind = FRAME_REPLY}, parts, part_count);
}

static void die_with(pid_t parent, int signal_number) {
  prctl(PR_SET_PDEATHSIG, signal_number);
  if (getppid() != parent) raise(signal_number);
}

// Resets the signal handlers, so that a fault ends the child whatever the parent had installed, and
// redirects the child's output to `output`.
static Error *set_up_child(const Process *process, const ProcessOptions *options, int output) {
  static const int signals[] = {SIGBUS, SIGCHLD, SIGPIPE, SIGSYS};
  for (size_t i = 0; i < COUNT_OF(signals); i++) signal(signals[i], SIG_DFL);
  crash_watch(process->crash);
  signal(SIGTTOU, SIG_IGN);  // Its group is not the terminal's, yet it may write there.

  const char *text = options->input ? options->input : "";
  int input = memfd_create("input", 0);
  if (input < 0 || pwrite(input, text, strlen(text), 0) < 0 || dup2(input, STDIN_FILENO) < 0)
    return error_from_errno("providing input");
  if (input != STDIN_FILENO) close(input);
  if (!options->shares_output) {
    if (dup2(output, STDOUT_FILENO) < 0 || dup2(output, STDERR_FILENO) < 0)
      return error_from_errno("capturing output");
    setvbuf(stdout, NULL, _IONBF, 0);
  }
  if (process->scratch) setenv("TMPDIR", process->scratch, 1);
  for (const char *const *setting = options->environment; setting && *setting; setting++)
    putenv(arena_strdup(process->arena, *setting));
  return NULL;
}

static _Noreturn void finish_child(Channel *channel, Error *err) {
  Frame frame = {.kind = err ? FRAME_ERROR : FRAME_RETURN, .code = err ? err->code : 0};
  Bytes message = bytes_of_string(err ? err->message : "");
  _exit(send_frame(channel, frame, &message, 1) ? EXIT_FAILURE : EXIT_SUCCESS);
}

static _Noreturn void watchdog(const Process *process, pid_t parent) {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, NULL);
  setpgid(0, 0);
  closefrom(0);
  die_with(parent, SIGHUP);
  for (int received; getppid() == parent;) sigwait(&all, &received);
  if (process->child) kill(-process->child, SIGKILL);
  if (process->scratch) error_free(directory_remove(process->scratch));
  _exit(EXIT_SUCCESS);
}

// ---- In the parent

static void close_descriptor(int *fd) {
  if (*fd >= 0) close(*fd);
  *fd = -1;
}

static Error *fork_watchdog(Process *process) {
  pid_t parent = getpid(), pid = fork();
  if (pid < 0) return error_from_errno("starting a process");
  if (pid == 0) watchdog(process, parent);
  // The parent sets this too. Otherwise a signal to our group could kill the watchdog before it has
  // left the group.
  setpgid(pid, pid);
  process->watchdog = pid;
  return NULL;
}

static void unmap_crash_site(void *site) { munmap(site, sizeof(CrashSite)); }

static Error *map_crash_site(Process *process) {
  void *site =
      mmap(NULL, sizeof(CrashSite), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (site == MAP_FAILED) return error_from_errno("starting a process");
  arena_defer(process->arena, unmap_crash_site, site);
  process->crash = site;
  return NULL;
}

static Error *fork_both(Process *process, const ProcessOptions *options, ProcessBody *body,
                        void *context) {
  int channel[2] = {-1, -1}, output[2] = {-1, -1};
  pid_t parent = getpid(), pid = -1;
  signal(SIGCHLD, SIG_DFL);  // If our own parent ignored it, exit statuses would be lost.
  fflush(NULL);
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) == 0 &&
      pipe2(output, O_CLOEXEC) == 0 && (pid = fork()) == 0) {
    setpgid(0, 0);
    die_with(parent, SIGKILL);
    close(channel[0]);
    close(output[0]);
    Channel to_parent = {channel[1]};
    char go;
    if (TEMP_FAILURE_RETRY(read(to_parent.fd, &go, 1)) != 1) _exit(EXIT_FAILURE);
    Error *err = set_up_child(process, options, output[1]);
    finish_child(&to_parent, err ? err : body(context, &to_parent));
  }
  if (pid > 0) {
    process->child = pid;
    setpgid(pid, pid);
  }
  Error *err = pid < 0 ? error_from_errno("starting a process") : fork_watchdog(process);
  close_descriptor(&channel[1]);
  close_descriptor(&output[1]);
  process->channel = channel[0];
  process->output = output[0];
  return err;
}

// Lets the child go on, and starts its clock. If it has died, the next wait finds out.
static void acknowledge(Process *process) {
  send(process->channel, "", 1, MSG_NOSIGNAL);
  process->since_ms = clock_now_ms();
}

Error *process_start(const ProcessOptions *options, ProcessBody *body, void *context,
                     Process **out_process) {
  static const ProcessOptions defaults;
  if (!options) options = &defaults;
  Arena *arena = arena_create();
  Process *process = arena_alloc(arena, 1, sizeof *process);
  *process = (Process){.arena = arena, .channel = -1, .output = -1};
  process->timeout_ms = options->timeout_ms > 0 ? options->timeout_ms : INFINITY;

  Error *err = options->has_scratch ? directory_make_temporary(arena, &process->scratch) : NULL;
  if (err || (err = map_crash_site(process)) ||
      (err = fork_both(process, options, body, context))) {
    process_close(process);
    return err;
  }
  fcntl(process->output, F_SETFL, O_NONBLOCK);
  acknowledge(process);  // The child waits for this, so that it never runs without its watchdog.
  *out_process = process;
  return NULL;
}

// Takes what is in the pipe, and no more than a pipe holds, however fast it is being filled.
static void read_output(Process *process) {
  if (process->output < 0) return;
  char buffer[PIPE_BYTES];
  ssize_t size = read(process->output, buffer, sizeof buffer);
  if (size == 0) close_descriptor(&process->output);
  if (size <= 0) return;

  Text *log = &process->log;
  text_append(log, buffer, (size_t)size);
  if (log->size <= LOG_HEAD_BYTES + 2 * LOG_TAIL_BYTES) return;
  size_t excess_bytes = log->size - LOG_HEAD_BYTES - LOG_TAIL_BYTES;
  memmove(log->data + LOG_HEAD_BYTES, log->data + LOG_HEAD_BYTES + excess_bytes,
          LOG_TAIL_BYTES + 1);
  log->size -= excess_bytes;
  process->dropped_bytes += excess_bytes;
}

static const char *take_log(Process *process, Arena *arena) {
  read_output(process);
  Text *log = &process->log;
  for (size_t i = 0; i < log->size; i++)
    if (!log->data[i]) log->data[i] = ' ';
  const char *text =
      process->dropped_bytes
          ? arena_printf(arena, "%.*s\n[%s left out]\n%s", LOG_HEAD_BYTES, log->data,
                         text_of_size(arena, process->dropped_bytes), log->data + LOG_HEAD_BYTES)
          : arena_strdup(arena, text_string(log));
  text_free(log);
  process->dropped_bytes = 0;
  return text;
}

static bool has_frame(const Process *process) {
  return process->payload && process->received_bytes == sizeof(Frame) + process->frame.size_bytes;
}

static void read_channel(Process *process) {
  while (process->channel >= 0 && !has_frame(process) && !process->fault) {
    size_t at = process->received_bytes;
    char *place = process->payload ? (char *)process->payload + (at - sizeof(Frame))
                                   : (char *)&process->frame + at;
    size_t end = sizeof(Frame) + (process->payload ? process->frame.size_bytes : 0);
    ssize_t size = recv(process->channel, place, end - at, MSG_DONTWAIT);
    if (size < 0 && (errno == EAGAIN || errno == EINTR)) return;
    if (size <= 0) close_descriptor(&process->channel);
    if (size > 0) process->received_bytes += (size_t)size;
    if (process->payload || process->received_bytes < sizeof(Frame)) continue;
    if (process->frame.size_bytes >= PTRDIFF_MAX ||
        !(process->payload = calloc(process->frame.size_bytes + 1, 1)))
      process->fault = error_new(ERROR_ENVIRONMENT, "not enough memory for a child's reply");
  }
}

// The child is left unreaped, so that its number still names its group.
static bool has_exited(const Process *process) {
  siginfo_t info = {0};
  return waitid(P_PID, (id_t)process->child, &info, WEXITED | WNOHANG | WNOWAIT) || info.si_pid;
}

static double time_left_ms(const Process *process) {
  return process->since_ms + process->timeout_ms - clock_now_ms();
}

size_t process_wait_any(Process *const *processes, size_t count) {
  struct pollfd *watched = memory_alloc(2 * count, sizeof *watched);
  for (;;) {
    double wait_ms = CHECK_INTERVAL_MS;
    for (size_t i = 0; i < count; i++) {
      Process *process = processes[i];
      watched[2 * i] = watched[2 * i + 1] = (struct pollfd){.fd = -1};
      if (!process) continue;
      bool exited = has_exited(process);  // Asked first, so that all it wrote is then read.
      read_output(process);
      read_channel(process);
      if (exited || has_frame(process) || process->fault || time_left_ms(process) <= 0) {
        free(watched);
        return i;
      }
      watched[2 * i] = (struct pollfd){process->channel, POLLIN};
      watched[2 * i + 1] = (struct pollfd){process->output, POLLIN};
      bool is_exiting = process->channel < 0 && process->output < 0;
      wait_ms = fmin(wait_ms, is_exiting ? 1 : ceil(time_left_ms(process)));
    }
    poll(watched, 2 * count, (int)fmax(wait_ms, 0));
  }
}

// Kills the group, and gives the child's wait status.
static int stop(Process *process, struct rusage *out_usage) {
  int status = SIGKILL;
  *out_usage = (struct rusage){0};
  if (process->child) kill(-process->child, SIGKILL);
  if (process->watchdog) {
    kill(process->watchdog, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(process->watchdog, NULL, 0));
  }
  double give_up_ms = clock_now_ms() + KILL_TIMEOUT_MS;
  while (process->child && wait4(process->child, &status, WNOHANG, out_usage) == 0 &&
         clock_now_ms() < give_up_ms)
    usleep(250);
  process->child = process->watchdog = 0;
  return status;
}

static Error *explain_signal(int number, const CrashSite *site, ProcessReport *report) {
  const char *lead = *site->place ? " " : number == SIGKILL ? ", perhaps for want of memory" : "";
  report->is_own_crash = site->is_own;
  return error_new(ERROR_CRASH, "killed by signal %d (%s)%s%.*s", number, strsignal(number), lead,
                   (int)sizeof site->place, site->place);
}

// For a child that exited, was killed or ran out of time without sending a frame.
static Error *explain_end(Process *process, ProcessReport *report) {
  bool exited = has_exited(process);
  struct rusage usage;
  int status = stop(process, &usage);
  report->peak_bytes = peak_of(&usage);
  if (process->fault) return error_new(process->fault->code, "%s", process->fault->message);
  if (!exited)
    return error_new(ERROR_TIMEOUT, "stopped at the time limit of %g s", process->timeout_ms / 1e3);
  if (WIFSIGNALED(status)) return explain_signal(WTERMSIG(status), process->crash, report);
  report->exit_status = WEXITSTATUS(status);
  if (process->is_program && report->exit_status == 0) return NULL;
  return error_new(ERROR_CRASH, "exited with status %d%s", report->exit_status,
                   process->is_program ? "" : " before its work was done");
}

static Error *take_frame(Process *process, Arena *arena, ProcessReport *report) {
  Frame frame = process->frame;
  Bytes payload = {process->payload, frame.size_bytes};
  arena_defer(arena, free, process->payload);
  process->payload = NULL;
  process->received_bytes = 0;
  report->peak_bytes = frame.peak_bytes;
  if (frame.kind == FRAME_REPLY) {
    report->reply = payload;
    return NULL;
  }
  stop(process, &(struct rusage){0});
  return frame.kind == FRAME_RETURN ? NULL : error_new(frame.code, "%s", payload.data);
}

Error *process_receive(Process *process, Arena *arena, ProcessReport *out_report) {
  process_wait_any(&process, 1);
  *out_report = (ProcessReport){.exit_status = -1, .wall_ms = clock_now_ms() - process->since_ms};
  Error *err = has_frame(process) ? take_frame(process, arena, out_report)
                                  : explain_end(process, out_report);
  out_report->log = take_log(process, arena);
  if (process->child) acknowledge(process);
  return err;
}

void process_close(Process *process) {
  if (!process) return;
  stop(process, &(struct rusage){0});
  close_descriptor(&process->channel);
  close_descriptor(&process->output);
  text_free(&process->log);
  free(process->payload);
  error_free(process->fault);
  arena_destroy(process->arena);
}

static void close_scratch(void *process) { process_close(process); }

// Uses a Process with a watchdog and no child: the watchdog removes the folder if we die.
Error *process_make_scratch(Arena *arena, const char **out_path) {
  Arena *own = arena_create();
  Process *process = arena_alloc(own, 1, sizeof *process);
  *process = (Process){.arena = own, .channel = -1, .output = -1};
  arena_defer(arena, close_scratch, process);
  Error *err = directory_make_temporary(own, &process->scratch) ?: fork_watchdog(process);
  if (!err) *out_path = process->scratch;
  return err;
}

// ---- From start to end

static Error *run_to_end(Arena *arena, Process *process, ProcessReport *report) {
  ProcessReport step;
  Error *err;
  do {
    err = process_receive(process, arena, &step);
    if (step.reply.data) report->reply = step.reply;
    if (*step.log) report->log = arena_printf(arena, "%s%s", report->log, step.log);
    report->wall_ms += step.wall_ms;
  } while (step.reply.data);
  report->peak_bytes = step.peak_bytes;
  report->exit_status = step.exit_status;
  report->is_own_crash = step.is_own_crash;
  return err;
}

static Error *execute(void *context, Channel *channel) {
  char *const *argv = context;
  execvp(argv[0], argv);
  return error_recode(error_from_errno("cannot be run"), ERROR_ENVIRONMENT);
}

Error *process_call(Arena *arena, const ProcessOptions *options, ProcessBody *body, void *context,
                    ProcessReport *out_report) {
  ProcessReport report = {.log = "", .exit_status = -1};
  Process *process = NULL;
  Error *err = process_start(options, body, context, &process);
  if (!err) {
    process->is_program = body == execute;
    err = run_to_end(arena, process, &report);
  }
  process_close(process);
  if (out_report) *out_report = report;
  return err;
}

Error *process_run(Arena *arena, const ProcessOptions *options, const char *const *argv,
                   ProcessReport *out_report) {
  return error_wrap(process_call(arena, options, execute, (void *)argv, out_report), "%s", argv[0]);
}

static bool is_executable(const char *path) {
  return access(path, X_OK) == 0 && !directory_exists(path);
}

const char *process_find_program(Arena *arena, const char *name) {
  if (strchr(name, '/')) return is_executable(name) ? name : NULL;
  const char *search = getenv("PATH");
  char *rest = arena_strdup(arena, search ? search : "/bin:/usr/bin");
  for (const char *folder; (folder = strsep(&rest, ":"));) {
    const char *path = path_join(arena, *folder ? folder : ".", name);
    if (is_executable(path)) return path;
  }
  return NULL;
}
