// The list of commands. Each is defined in the file of its name.
#include "cli/command.h"

// clang-format off
#define COMMANDS(X) \
  X(gen) \
  X(import) \
  X(ls) \
  X(show) \
  X(diff) \
  X(export) \
  X(rm) \
  X(run) \
  X(devices) \
  X(push) \
  X(fetch) \
  X(nightly) \
  X(expect) \
  X(fsck) \
  X(gc) \
  X(report) \
  X(serve) \
  X(triage) \
  X(bisect) \
  X(fuzz) \
  /* end */
// clang-format on

#define DECLARE(name) extern const Command name##_command;
COMMANDS(DECLARE)

#define ROW(name) &name##_command,
const Command *const commands[] = {COMMANDS(ROW) NULL};
