// The settings that Amazon's own tools take: from the AWS_* variables, and else from a profile in
// the files that `aws configure` writes.
#pragma once

#include "tank/base/arena.h"

// Any may be NULL. The two keys come together.
typedef struct {
  const char *access_key;
  const char *secret_key;
  const char *session_token;
  const char *region;
  const char *endpoint;
  const char *certificates;  // A file of those to trust.
} AwsSettings;

// Without `reads_profile`, only the variables count.
MUST_CHECK Error *aws_find_settings(Arena *arena, bool reads_profile, AwsSettings *out_settings);
