#include "runner/status.h"

#include <strings.h>

#include "tank/base/suggest.h"

static const char *const names[STATUS_COUNT] = {
    [STATUS_INFRA] = "infra",
    [STATUS_PASS] = "pass",
    [STATUS_RAN] = "ran",
    [STATUS_MISMATCH] = "mismatch",
    [STATUS_COMPILE_ERROR] = "compile-error",
    [STATUS_CRASH] = "crash",
    [STATUS_TIMEOUT] = "timeout",
    [STATUS_UNSUPPORTED] = "unsupported",
    [STATUS_COMPILED] = "compiled",
};

const char *status_name(Status status) { return names[status]; }

Error *status_parse(const char *name, Status *out_status) {
  Suggestion suggestion = {.wanted = name};
  for (int status = 0; status < STATUS_COUNT; status++) {
    if (strcasecmp(names[status], name) == 0) {
      *out_status = (Status)status;
      return NULL;
    }
    suggestion_offer(&suggestion, names[status]);
  }
  return suggestion_append_choices(&suggestion, error_new(ERROR_INPUT, "no status \"%s\"", name));
}

Status status_of_error(ErrorCode code) {
  switch (code) {
    case ERROR_UNSUPPORTED: return STATUS_UNSUPPORTED;
    case ERROR_COMPILE: return STATUS_COMPILE_ERROR;
    case ERROR_TIMEOUT: return STATUS_TIMEOUT;
    case ERROR_INPUT:  // A case that a device refuses is a failure, and must not count as infra.
    case ERROR_CRASH: return STATUS_CRASH;
    case ERROR_NOT_FOUND:
    case ERROR_NEWER:
    case ERROR_DAMAGED:
    case ERROR_ENVIRONMENT:
    case ERROR_TRANSIENT:
    case ERROR_CONFLICT: break;
  }
  return STATUS_INFRA;
}

bool status_is_failure(Status status) {
  return status != STATUS_PASS && status != STATUS_RAN && status != STATUS_COMPILED &&
         status != STATUS_INFRA;
}
