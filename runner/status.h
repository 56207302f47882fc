// The status of one case on one target.
#pragma once

#include "tank/base/error.h"

// STATUS_INFRA is zero, so that a status which was never set is not a pass.
typedef enum {
  STATUS_INFRA,  // Network, disk or no device: nothing is known about the model.
  STATUS_PASS,
  STATUS_RAN,  // There was nothing to compare.
  STATUS_MISMATCH,
  STATUS_COMPILE_ERROR,
  STATUS_CRASH,
  STATUS_TIMEOUT,
  STATUS_UNSUPPORTED,  // The device lacks something.
  STATUS_COMPILED,     // The target only compiles, so nothing is known about the outputs.
} Status;
enum { STATUS_COUNT = STATUS_COMPILED + 1 };

const char *status_name(Status status);
MUST_CHECK Error *status_parse(const char *name, Status *out_status);

// The status for an error from a back end, or from the child process that runs it.
Status status_of_error(ErrorCode code);

// Whether the model itself failed: anything but pass, ran, compiled and infra.
bool status_is_failure(Status status);
