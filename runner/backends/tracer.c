// The tracer is a child that attaches to its own parent, and so to every process that the parent
// starts. When it exits, the kernel detaches them all. It leaves the footprint in a shared file.
//
// A seccomp filter would stop the tools at fewer calls, but can never be taken off again. That
// would break sanitized builds, setuid programs, and any daemon that a tool leaves running.
#include "runner/backends/tracer.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "runner/backends/recorder.h"
#include "tank/os/file.h"
#include "tank/os/process.h"

struct Tracer {
  Arena *arena;
  const char *scratch;
  Process *process;
  int result_fd;
  int ready_fd;

  // In the child.
  pid_t parent;
  uint32_t architecture;
  Recorder recorder;
};

// A system call that a thread is about to make.
typedef struct {
  Tracer *tracer;
  Arena *arena;
  pid_t thread;
  long number;
  const uint64_t *arguments;
} Call;

// ---- Which calls take paths

enum { NONE = -1 };

typedef struct {
  long number;
  PathAccess access;
  int folder;  // These are indices of arguments. Without a folder, paths start at the working one.
  int path;
  int flags;  // The flags of an open call, which then decide the access.
} PathCall;

// A call with two paths has two rows.
static const PathCall path_calls[] = {
    {SYS_openat, PATH_READ, 0, 1, 2},
    {SYS_openat2, PATH_WRITE, 0, 1,
     // It may read or write. Counting it as a write is safe: recorder_finish checks for a change.
     NONE},
    {SYS_newfstatat, PATH_READ, 0, 1, NONE},
    {SYS_statx, PATH_READ, 0, 1, NONE},
    {SYS_faccessat, PATH_READ, 0, 1, NONE},
    {SYS_faccessat2, PATH_READ, 0, 1, NONE},
    {SYS_readlinkat, PATH_READ, 0, 1, NONE},
    {SYS_chdir, PATH_READ, NONE, 0, NONE},
    {SYS_execve, PATH_READ, NONE, 0, NONE},
    {SYS_execveat, PATH_READ, 0, 1, NONE},
    {SYS_getdents64, PATH_LIST, 0, NONE, NONE},
    {SYS_truncate, PATH_WRITE, NONE, 0, NONE},
    {SYS_mkdirat, PATH_WRITE, 0, 1, NONE},
    {SYS_unlinkat, PATH_WRITE, 0, 1, NONE},
    {SYS_renameat, PATH_WRITE, 0, 1, NONE},
    {SYS_renameat, PATH_WRITE, 2, 3, NONE},
    {SYS_renameat2, PATH_WRITE, 0, 1, NONE},
    {SYS_renameat2, PATH_WRITE, 2, 3, NONE},
    {SYS_linkat, PATH_READ, 0, 1, NONE},
    {SYS_linkat, PATH_WRITE, 2, 3, NONE},
    {SYS_symlinkat, PATH_READ, NONE, 0, NONE},
    {SYS_symlinkat, PATH_WRITE, 1, 2, NONE},
#ifdef SYS_open  // Newer architectures have only the calls above.
    {SYS_open, PATH_READ, NONE, 0, 1},
    {SYS_stat, PATH_READ, NONE, 0, NONE},
    {SYS_lstat, PATH_READ, NONE, 0, NONE},
    {SYS_access, PATH_READ, NONE, 0, NONE},
    {SYS_readlink, PATH_READ, NONE, 0, NONE},
    {SYS_getdents, PATH_LIST, 0, NONE, NONE},
    {SYS_creat, PATH_WRITE, NONE, 0, NONE},
    {SYS_mkdir, PATH_WRITE, NONE, 0, NONE},
    {SYS_rmdir, PATH_WRITE, NONE, 0, NONE},
    {SYS_unlink, PATH_WRITE, NONE, 0, NONE},
    {SYS_rename, PATH_WRITE, NONE, 0, NONE},
    {SYS_rename, PATH_WRITE, NONE, 1, NONE},
    {SYS_link, PATH_READ, NONE, 0, NONE},
    {SYS_link, PATH_WRITE, NONE, 1, NONE},
    {SYS_symlink, PATH_READ, NONE, 0, NONE},
    {SYS_symlink, PATH_WRITE, NONE, 1, NONE},
#endif
};

// ---- In the child

static _Noreturn void exit_with_footprint(const Tracer *tracer, Footprint footprint) {
  _exit(footprint_write(tracer->result_fd, &footprint) ? EXIT_FAILURE : EXIT_SUCCESS);
}

static _Noreturn void give_up(const Tracer *tracer, const char *why) {
  exit_with_footprint(tracer, (Footprint){.incomplete_reason = why});
}

// Up to PATH_MAX bytes of the thread's memory, and zeros in place of what is past its end.
static const char *read_memory(const Call *call, uint64_t address) {
  char *bytes = arena_alloc(call->arena, PATH_MAX + 1, 1);
  struct iovec here = {bytes, PATH_MAX}, there = {(void *)(uintptr_t)address, PATH_MAX};
  if (process_vm_readv(call->thread, &here, 1, &there, 1, 0) < 0 && errno != EFAULT &&
      errno != ESRCH)
    give_up(call->tracer, "its memory cannot be read");
  return bytes;
}

// An absolute form of `path` that is valid in the tracer too. NULL if it names one of the thread's
// own descriptors.
static const char *make_absolute(const Call *call, int folder, const char *path) {
  Arena *arena = call->arena;
  if (fnmatch("/dev/@(fd|fd/*|std*)", path, FNM_EXTMATCH) == 0) return NULL;
  if (fnmatch("/proc/?(thread-)self/*", path, FNM_EXTMATCH) == 0)
    return arena_printf(arena, "/proc/%d%s", call->thread, strchr(path + strlen("/proc/"), '/'));
  if (*path == '/') return path;
  char start[PATH_MAX] = "";
  const char *link = folder == AT_FDCWD
                         ? arena_printf(arena, "/proc/%d/cwd", call->thread)
                         : arena_printf(arena, "/proc/%d/fd/%d", call->thread, folder);
  return readlink(link, start, sizeof start - 1) > 0 && *start == '/'
             ? path_join(arena, start, path)
             : NULL;
}

static PathAccess access_of_flags(uint64_t flags) {
  if ((flags & O_ACCMODE) == O_WRONLY && flags & O_APPEND) return PATH_APPEND;
  return flags & (O_ACCMODE | O_CREAT) ? PATH_WRITE : PATH_READ;
}

// Whether the program is setuid, setgid or has capabilities. The kernel grants none of those while
// it is traced.
static bool gains_privileges(const char *path) {
  struct stat status;
  return stat(path, &status) == 0 && (status.st_mode & (S_ISUID | S_ISGID) ||
                                      getxattr(path, "security.capability", NULL, 0) > 0);
}

static void follow_path(const Call *call, const PathCall *row) {
  const uint64_t *arguments = call->arguments;
  const char *path = row->path == NONE ? "." : read_memory(call, arguments[row->path]);
  int folder = row->folder == NONE ? AT_FDCWD : (int)arguments[row->folder];
  if (!*path || !(path = make_absolute(call, folder, path))) return;
  if ((row->number == SYS_execve || row->number == SYS_execveat) && gains_privileges(path))
    give_up(call->tracer, arena_printf(call->arena, "it runs %s, which takes privileges", path));
  recorder_add(&call->tracer->recorder, path,
               row->flags == NONE ? row->access : access_of_flags(arguments[row->flags]));
}

// What a server does for the tool cannot be traced, so a connection makes the footprint incomplete.
// The C library's look-ups of users are exempt.
static void follow_connection(const Call *call) {
  Recorder *recorder = &call->tracer->recorder;
  const struct sockaddr_un *address = (const void *)read_memory(call, call->arguments[1]);
  const char *path = address->sun_family == AF_UNIX && *address->sun_path
                         ? make_absolute(call, AT_FDCWD, address->sun_path)
                         : NULL;
  if (path && fnmatch("*/@(nscd|sss/pipes|systemd/userdb)/*", path, FNM_EXTMATCH) == 0) return;
  if (path && access(path, F_OK) != 0)
    recorder_add(recorder, path, PATH_READ);
  else
    recorder->footprint.incomplete_reason = "it connects to a server";
}

static void follow_call(const Call *call) {
  Tracer *tracer = call->tracer;
  switch (call->number) {
    case SYS_prctl:
      if ((int)call->arguments[0] != PR_SET_PTRACER) return;
      if (call->thread == tracer->parent)
        exit_with_footprint(tracer, recorder_finish(&tracer->recorder));
      __attribute__((fallthrough));
    case SYS_ptrace: give_up(tracer, "it traces itself, as a sanitizer does");
    case SYS_chroot:
    case SYS_pivot_root:
    case SYS_mount:
    case SYS_move_mount:
    case SYS_setns: give_up(tracer, "it runs in a container");
    case SYS_io_uring_setup:  // Runtimes such as IREE's only wait on it, but it could open files.
      tracer->recorder.footprint.side_effect = "it uses io_uring";
      return;
    case SYS_connect: follow_connection(call); return;
    default:
      for (const PathCall *row = path_calls; row < path_calls + COUNT_OF(path_calls); row++)
        if (row->number == call->number) follow_path(call, row);
  }
}

static void follow_stop(Tracer *tracer, pid_t thread) {
  struct __ptrace_syscall_info info = {0};
  if (ptrace(PTRACE_GET_SYSCALL_INFO, thread, sizeof info, &info) < 0 && errno != ESRCH)
    give_up(tracer, "tracing needs Linux 5.3");
  if (info.op != PTRACE_SYSCALL_INFO_ENTRY) return;
  if (!tracer->architecture) tracer->architecture = info.arch;  // The first call is our parent's.
  if (info.arch != tracer->architecture) give_up(tracer, "it is built for another architecture");
  Call call = {tracer, arena_create(), thread, (long)info.entry.nr, info.entry.args};
  follow_call(&call);
  arena_destroy(call.arena);
}

// The kernel opens a script's interpreter and the dynamic linker without a system call that we
// could see. So they are found after the exec: the interpreter is the first argument, and both are
// in the memory map.
static void follow_exec(Tracer *tracer, pid_t thread) {
  Arena *arena = arena_create();
  Bytes words = bytes_of_string(""), maps = words;
  error_free(
      file_read(arena, arena_printf(arena, "/proc/%d/cmdline", thread), SIZE_MAX, &words)
          ?: file_read(arena, arena_printf(arena, "/proc/%d/maps", thread), SIZE_MAX, &maps));
  if (*words.data == '/') recorder_add(&tracer->recorder, (const char *)words.data, PATH_READ);
  char *rest = arena_strdup(arena, (const char *)maps.data);
  for (const char *line; (line = strsep(&rest, "\n"));)
    if ((line = strchr(line, '/'))) recorder_add(&tracer->recorder, line, PATH_READ);
  arena_destroy(arena);
}

static void resume(Tracer *tracer, pid_t thread, int status) {
  enum { SYSCALL_TRAP = SIGTRAP | 0x80 };
  int event = status >> 16, signal_number = WSTOPSIG(status);
  if (signal_number == SYSCALL_TRAP) follow_stop(tracer, thread);
  if (event == PTRACE_EVENT_EXEC) follow_exec(tracer, thread);
  bool is_suspended = event == PTRACE_EVENT_STOP && signal_number != SIGTRAP;
  long delivered = event || signal_number == SYSCALL_TRAP ? 0 : signal_number;
  ptrace(is_suspended ? PTRACE_LISTEN : PTRACE_SYSCALL, thread, NULL, delivered);
}

static Error *trace(void *context, Channel *channel) {
  Tracer *tracer = context;
  tracer->recorder = recorder_create(tracer->arena, tracer->scratch);
  long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                 PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC;
  if (ptrace(PTRACE_SEIZE, tracer->parent, NULL, options) != 0 ||
      ptrace(PTRACE_INTERRUPT, tracer->parent, NULL, NULL) != 0)
    give_up(tracer,
            arena_printf(tracer->arena, "it cannot be traced (ptrace: %s)", strerror(errno)));
  close(tracer->ready_fd);
  for (;;) {
    int status;
    pid_t thread = (pid_t)TEMP_FAILURE_RETRY(waitpid(-1, &status, __WALL));
    if (thread < 0) give_up(tracer, "its trace was lost");
    if (WIFSTOPPED(status)) resume(tracer, thread, status);
  }
}

// ---- In the parent

Tracer *tracer_start(Arena *arena, const char *scratch) {
  Tracer *tracer = arena_alloc(arena, 1, sizeof *tracer);
  *tracer = (Tracer){arena, scratch, .result_fd = memfd_create("footprint", MFD_CLOEXEC),
                     .parent = getpid()};
  int ready[2];
  if (tracer->result_fd < 0 || pipe2(ready, O_CLOEXEC) != 0) return tracer;
  tracer->ready_fd = ready[1];
  prctl(PR_SET_PTRACER, getpid());  // Under Yama, this lets our own children attach.
  error_free(process_start(NULL, trace, tracer, &tracer->process));
  close(ready[1]);
  char none;
  // The read returns when the child has attached, or has died.
  TEMP_FAILURE_RETRY(read(ready[0], &none, 1));
  close(ready[0]);
  return tracer;
}

Footprint tracer_finish(Tracer *tracer) {
  // This call tells the tracer to finish. It blocks until the tracer has written the footprint and
  // exited.
  prctl(PR_SET_PTRACER, 0);
  process_close(tracer->process);
  Footprint footprint = footprint_read(tracer->arena, tracer->result_fd);
  if (tracer->result_fd >= 0) close(tracer->result_fd);
  return footprint;
}
