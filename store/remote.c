// Opening a remote, and listing its models.
#include "store/remote.h"

#include <string.h>

#include "store/directory.h"
#include "store/ref.h"

// Each driver is defined as `<name>_driver`.
// clang-format off
#define SCHEMES(X) \
  X("file://", directory) X("http://", web) X("https://", web) \
  X("s3://", bucket) X("gs://", bucket) X("oci://", registry) \
  /* end */
// clang-format on

#define DECLARE(prefix, name) extern const Driver name##_driver;
SCHEMES(DECLARE)

#define ROW(prefix, name) {prefix, &name##_driver},
static const struct {
  const char *prefix;
  const Driver *driver;
} schemes[] = {SCHEMES(ROW)};

#define LISTED(prefix, name) " " prefix

Error *remote_open(Arena *arena, const char *location, RemoteOptions options, Remote **out_remote) {
  const char *separator = strstr(location, "://");
  const Driver *driver = separator ? NULL : &directory_driver;
  for (size_t i = 0; i < COUNT_OF(schemes); i++)
    if (strncasecmp(location, schemes[i].prefix, strlen(schemes[i].prefix)) == 0)
      driver = schemes[i].driver;
  if (!driver)
    return error_new(
        ERROR_INPUT,
        "no kind of remote starts with %.*s://; give a folder or one of" SCHEMES(LISTED),
        (int)(separator - location), location);
  Remote *remote = arena_alloc(arena, 1, sizeof *remote);
  remote->driver = driver;
  remote->options = options;
  char *trimmed = arena_strdup(arena, location);
  const char *start = trimmed + (separator ? separator - location + 3 : 0);
  for (char *end = trimmed + strlen(trimmed); end > start + 1 && end[-1] == '/';) *--end = '\0';
  if (!*start) return error_new(ERROR_INPUT, "\"%s\" names no remote", location);
  remote->name = trimmed;
  Error *err = driver->open(remote, arena, trimmed);
  if (!err) *out_remote = remote;
  return err;
}

const char *remote_name(const Remote *remote) { return remote->name; }

Traffic remote_traffic(const Remote *remote) {
  return (Traffic){remote->moved_bytes, remote->moved_blobs};
}

Error *remote_list(Remote *remote, const Store *cache, Arena *arena, Selection selection,
                   Entries *out_entries) {
  Arena *held = arena_create();
  Error *err = remote_lock(remote, held, ACCESS_READ);
  if (!err) err = selection_resolve((Scope){remote, cache}, arena, selection, out_entries);
  arena_destroy(held);
  return err;
}
