// A bucket's keys and address: from the AWS_* variables, or from a profile in the files that
// `aws configure` writes.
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

// A profile counts only if the variables hold no keys, AWS_PROFILE names it, and it holds keys.
// So a profile that was made for other tools never signs or redirects a request unasked.
MUST_CHECK Error *aws_find_settings(Arena *arena, AwsSettings *out_settings);

// Says why no keys were found, for a request that was refused without them.
const char *aws_explain_missing_keys(Arena *arena);
