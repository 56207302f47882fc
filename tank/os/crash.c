// A crash belongs to the innermost function on the stack that is not part of the language's
// runtime: a bad memcpy or an abort is its caller's.
#include "tank/os/crash.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <unwind.h>

#include "tank/base/memory.h"

enum { STACK_BYTES = 64 << 10, SEARCH_TIMEOUT_S = 5 };

static CrashSite *watched;

static bool is_runtime(const char *library) {
  static const char *const names[] = {"libc.so",   "libm.so",  "libstdc++.so",
                                      "libgcc_s.", "libasan.", "linux-vdso."};
  for (size_t i = 0; i < COUNT_OF(names); i++)
    if (strncmp(library, names[i], strlen(names[i])) == 0) return true;
  return false;
}

typedef struct {
  CrashSite site;
  bool is_past_handler;
} Search;

static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *frame, void *context) {
  Search *search = context;
  CrashSite *site = &search->site;
  int was_interrupted;
  const char *address = (const char *)_Unwind_GetIPInfo(frame, &was_interrupted);
  search->is_past_handler |= was_interrupted;
  if (!search->is_past_handler) return _URC_NO_REASON;

  // An address outside every loaded file is code that a driver generated, or a wild jump. We cannot
  // tell which.
  Dl_info own, found;
  if (!dladdr(&watched, &own) || !dladdr(address, &found)) return _URC_END_OF_STACK;
  site->is_own = found.dli_fbase == own.dli_fbase;
  if (site->is_own)
    snprintf(site->place, sizeof site->place, "in tank's own code (at %#tx), not in a driver",
             address - (const char *)own.dli_fbase);
  else if (!is_runtime(basename(found.dli_fname)))
    snprintf(site->place, sizeof site->place, "in %s", basename(found.dli_fname));
  return *site->place ? _URC_END_OF_STACK : _URC_NO_REASON;
}

static void note_crash(int number, siginfo_t *info, void *context) {
  Search search = {0};
  // The search takes the loader's lock, which another thread may never release.
  alarm(SEARCH_TIMEOUT_S);
  bool was_sent = info->si_code <= 0 && info->si_pid != getpid();
  if (!was_sent) _Unwind_Backtrace(visit_frame, &search);
  if (watched)
    *watched = search.site;
  else if (*search.site.place)
    dprintf(STDERR_FILENO, "tank: crashed %s\n", search.site.place);
  raise(number);
}

void crash_watch(CrashSite *site) {
  static const int faults[] = {SIGABRT, SIGFPE, SIGILL, SIGSEGV, SIGTRAP};
  static char stack[STACK_BYTES];  // For when this thread's own has overflowed.
  watched = site;
  sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
  struct sigaction action = {.sa_sigaction = note_crash,
                             .sa_flags = (int)(SA_SIGINFO | SA_ONSTACK | SA_RESETHAND)};
  for (size_t i = 0; i < COUNT_OF(faults); i++) sigaction(faults[i], &action, NULL);
}
