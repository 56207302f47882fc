// What the commands that list and move artifacts share.
#pragma once

#include "cli/command.h"
#include "store/remote.h"

#define TAG_OPTION {"tag", "TAG", "a tag or a snapshot's digest (default: latest)"}
#define PLAIN_HTTP_OPTION {"plain-http", NULL, "talk to an oci:// registry without TLS"}

#define REF_HELP                                                                               \
  "REF is a model's name or a glob, perhaps followed by :TAG or @sha256:DIGEST. Alone, :TAG\n" \
  "is all the models under that tag."
#define REMOTE_HELP \
  "REMOTE is a folder, http(s)://..., s3://BUCKET/PREFIX, gs://... or oci://HOST/REPOSITORY."

// The command must have PLAIN_HTTP_OPTION.
MUST_CHECK Error *catalog_open_remote(Invocation *call, const char *location, Remote **out_remote);

// These give the caller a reference.
json_t *catalog_entry_to_json(const Entry *entry);
json_t *catalog_entries_to_json(Entries entries);
json_t *catalog_transfer_to_json(const Remote *remote, Entries entries);

// The strings of a JSON array, with commas between them.
const char *catalog_join(Arena *arena, const json_t *strings);
