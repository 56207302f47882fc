// The handles and options that store.h and remote.h share with the files that implement them.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "tank/base/progress.h"

typedef struct Remote Remote;

typedef struct {
  bool plain_http;     // A registry without TLS.
  Progress *progress;  // Optional.
} RemoteOptions;

typedef struct {
  const char *root;
  Remote *files;  // Its blobs and tags, which are laid out as in a directory remote.
} Store;

// The models that a user asked for.
typedef struct {
  const char *const *refs;
  size_t ref_count;
  const char *tag;  // For the REFs that have no tag or digest of their own. NULL is TAG_LATEST.
} Selection;
