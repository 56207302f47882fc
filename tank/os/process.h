// Work in a child process, so that a crash or a hang costs only that work.
//
// The child leads a process group of its own. The whole group is killed when the child ends, when
// its time is up, and when we die, even by SIGKILL. Start children only while this process has one
// thread, and use no database connection or device on both sides of a fork.
#pragma once

#include "tank/base/arena.h"

typedef struct {
  double timeout_ms;               // For each reply, and then for the end. 0: no limit.
  const char *const *environment;  // "NAME=value" settings on top of ours, ended by NULL. Optional.
  bool has_scratch;                // Gives it a $TMPDIR of its own, removed however it ends.
  bool shares_output;              // It writes to our stdout and stderr, and has no log.
  const char *input;               // Its stdin. NULL is empty.
} ProcessOptions;

// What a child did since the last report. It is filled in on failure too.
typedef struct {
  Bytes reply;          // Aligned for any type. No data if there was no reply.
  const char *log;      // Its stdout and stderr. A long log loses its middle.
  uint64_t peak_bytes;  // Resident, in the child or the largest of its own children, so far.
  double wall_ms;
  int exit_status;    // -1 unless it exited.
  bool is_own_crash;  // It crashed in tank's code, as the error says too, and not in a library.
} ProcessReport;

// The child's connection to its parent.
typedef struct Channel Channel;

// Runs in the child, on a copy of our memory. The error that it returns reaches the parent.
typedef Error *ProcessBody(void *context, Channel *channel);

// Sends `parts`, joined, as one reply. Returns when the parent has it.
MUST_CHECK Error *channel_send(Channel *channel, const Bytes *parts, size_t part_count);

// Runs `body` to its end, and reports its whole log and last reply. Returns the body's own error,
// or ERROR_CRASH, or ERROR_TIMEOUT. `options` and `out_report` may be NULL.
MUST_CHECK Error *process_call(Arena *arena, const ProcessOptions *options, ProcessBody *body,
                               void *context, ProcessReport *out_report);

// Runs a program, found on PATH, with no shell. `argv` is ended by NULL. A missing program is
// ERROR_ENVIRONMENT, and any exit status but 0 is ERROR_CRASH.
MUST_CHECK Error *process_run(Arena *arena, const ProcessOptions *options, const char *const *argv,
                              ProcessReport *out_report);

// Like directory_make_temporary, but the folder is removed even if a signal kills this process.
MUST_CHECK Error *process_make_scratch(Arena *arena, const char **out_path);

// The file that process_run would run for `name`, or NULL.
const char *process_find_program(Arena *arena, const char *name);

// ---- Children that reply many times, or that run side by side.

typedef struct Process Process;

MUST_CHECK Error *process_start(const ProcessOptions *options, ProcessBody *body, void *context,
                                Process **out_process);

// Waits for the next reply. After an error, or a report with no reply, the child is gone.
MUST_CHECK Error *process_receive(Process *process, Arena *arena, ProcessReport *out_report);

// Waits until one of `processes` has a reply, has ended or is out of time, and gives its index.
// NULL entries are passed over; at least one must not be NULL.
size_t process_wait_any(Process *const *processes, size_t count);

// Kills the child if it is still there.
void process_close(Process *process);
