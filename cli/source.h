// Where the commands that run models take them from: the store or, with --remote, a remote.
#pragma once

#include "cli/catalog.h"

// Rows for a command's table of options.
#define SOURCE_OPTIONS \
  {"remote", "REMOTE", "look REF up there, and fetch what is missing or damaged"}, PLAIN_HTTP_OPTION

typedef struct {
  Store *store;
  Remote *remote;  // NULL: nothing is fetched.
  Progress *progress;
  Entries entries;  // What the command's arguments name.
} ModelSource;

MUST_CHECK Error *source_open(Invocation *call, ModelSource *out_source);
MUST_CHECK Error *source_load(const ModelSource *source, Arena *arena, Entry *entry,
                              Artifact *out_artifact);

// Loads the one model that the command's first argument names.
MUST_CHECK Error *source_load_one(Invocation *call, Artifact *out_artifact);
