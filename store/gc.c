// Mark and sweep. Tags go before blobs, so a gc that is killed leaves only garbage behind.
#include "store/gc.h"

#include <string.h>

#include "store/directory.h"
#include "store/documents.h"
#include "store/first_push.h"
#include "store/names.h"
#include "store/version.h"
#include "tank/base/map.h"
#include "tank/os/parallel.h"

enum { DAY_SECONDS = 86400 };

typedef struct {
  Remote *remote;
  const Store *store;  // NULL for a remote.
  Arena *arena;
  Retention retention;
  Map needed;  // The set of digests.
  // Separate from `needed`, since a layer may have the same bytes as a manifest.
  Map manifests_read;
  Sweep sweep;
} Collector;

static bool parse_night(const char *tag, time_t *out_date) {
  struct tm date = {0};
  const char *end = strptime(tag, "%Y-%m-%d", &date);
  *out_date = timegm(&date);
  return end == tag + strlen("2026-12-25");
}

// `newer_count` nights come after this one.
static bool is_retained(Retention retention, time_t date, int64_t newer_count) {
  if (retention.keep_count == KEEP_UNSET && retention.keep_days == KEEP_UNSET) return true;
  return newer_count < retention.keep_count ||
         (retention.keep_days != KEEP_UNSET &&
          time(NULL) / DAY_SECONDS - date / DAY_SECONDS <= retention.keep_days);
}

static void mark_blobs(Collector *collector, Blobs blobs) {
  for (size_t i = 0; i < blobs.count; i++) map_add(&collector->needed, blobs.items[i].digest.hex);
}

static Error *mark_entries(Collector *collector, Arena *scratch, Entries entries) {
  Entries unseen = {0};
  for (size_t i = 0; i < entries.count; i++)
    if (map_add(&collector->manifests_read, entries.items[i].digest.hex))
      *ARENA_PUSH(scratch, unseen.items, unseen.count) = entries.items[i];
  Blobs blobs = {0};
  Error *err = remote_list_blobs(collector->remote, scratch, unseen, &blobs, &blobs);
  mark_blobs(collector, blobs);
  return err;
}

static Error *mark_tag(Collector *collector, const char *tag) {
  Arena *scratch = arena_create();
  Digest root;
  Snapshot snapshot = {0};
  Error *err = remote_pin(collector->remote, tag, &root);
  if (!err) err = snapshot_read(collector->remote, NULL, scratch, &root, (Names){0}, &snapshot);
  if (!err) err = mark_entries(collector, scratch, snapshot.entries);
  mark_blobs(collector, snapshot.indexes);
  arena_destroy(scratch);
  return error_wrap(err, "the tag %s", tag);
}

static Error *mark(Collector *collector) {
  Arena *arena = collector->arena;
  Names tags = {0};
  Error *err = remote_list_tags(collector->remote, arena, &tags.items, &tags.count);
  bool is_ours = tags.count || collector->store;
  if (!err && !is_ours) err = first_push_is_unfinished(collector->remote, arena, &is_ours);
  if (!err && !is_ours) return error_new(ERROR_NOT_FOUND, "it has no tags");
  int64_t night_count = 0;
  time_t date;
  for (size_t i = 0; i < tags.count; i++) night_count += parse_night(tags.items[i], &date);
  for (size_t i = 0; !err && i < tags.count; i++) {
    if (parse_night(tags.items[i], &date) &&
        !is_retained(collector->retention, date, --night_count)) {
      *ARENA_PUSH(arena, collector->sweep.tags, collector->sweep.tag_count) = tags.items[i];
      err = tag_refuse_newer(collector->remote, NULL, tags.items[i]);
    } else {
      err = mark_tag(collector, tags.items[i]);
    }
  }
  if (err || !collector->store) return err;
  Entries named;
  return (err = store_list(collector->store, arena, &named))
             ? err
             : mark_entries(collector, arena, named);
}

typedef struct {
  Remote *remote;
  const char *folder;
  Names names;
} Removal;

static Error *remove_one(void *context, size_t index) {
  const Removal *removal = context;
  Arena *arena = arena_create();
  Error *err = removal->remote->driver->remove(removal->remote, arena, removal->folder,
                                               removal->names.items[index]);
  arena_destroy(arena);
  return err;
}

static Error *remove_all(const Collector *collector, const char *folder, Names names) {
  if (collector->retention.is_dry_run) return NULL;
  return parallel_try(TRANSFER_THREADS, names.count, remove_one,
                      &(Removal){collector->remote, folder, names});
}

// Removes only files with names that tank gives: a blob is named by its digest, a staged blob's
// name starts with its digest, and file_write's temporary files start with ".tmp-".
static Error *sweep_folder(Collector *collector, const char *folder) {
  Remote *remote = collector->remote;
  Listing listing = {0};
  Names garbage = {0};
  Error *err = remote->driver->list(remote, collector->arena, folder, &listing);
  bool holds_blobs = strcmp(folder, BLOBS_FOLDER) == 0,
       holds_staged = strcmp(folder, STAGING_FOLDER) == 0;
  for (size_t i = 0; !err && i < listing.count; i++) {
    const char *name = listing.items[i].name;
    bool has_digest = strspn(name, "0123456789abcdef") == sizeof(Digest) - 1;
    bool is_garbage =
        holds_blobs ? has_digest && !name[sizeof(Digest) - 1] && !map_find(&collector->needed, name)
        : holds_staged ? has_digest
                       : strncmp(name, ".tmp-", strlen(".tmp-")) == 0;
    if (!is_garbage) continue;
    *ARENA_PUSH(collector->arena, garbage.items, garbage.count) = name;
    collector->sweep.blob_count += holds_blobs;
    collector->sweep.size_bytes += listing.items[i].size_bytes;
  }
  return err ? err : remove_all(collector, folder, garbage);
}

static Error *collect(Collector collector, Sweep *out_sweep) {
  static const char *const folders[] = {BLOBS_FOLDER, STAGING_FOLDER, TAGS_FOLDER, NAMES_FOLDER};
  Arena *held = arena_create();
  collector.needed = collector.manifests_read = (Map){held};
  Error *err = remote_lock(collector.remote, held,
                           collector.retention.is_dry_run ? ACCESS_READ : ACCESS_SWEEP);
  if (!err)
    err = error_wrap(mark(&collector), "nothing was removed from %s", collector.remote->name);
  if (!err)
    err = remove_all(&collector, TAGS_FOLDER,
                     (Names){collector.sweep.tags, collector.sweep.tag_count});
  for (size_t i = 0; !err && i < COUNT_OF(folders); i++) err = sweep_folder(&collector, folders[i]);
  arena_destroy(held);
  if (!err) *out_sweep = collector.sweep;
  return err;
}

Error *store_gc(const Store *store, Arena *arena, Retention retention, Progress *progress,
                Sweep *out_sweep) {
  *out_sweep = (Sweep){0};
  if (!store_exists(store)) return NULL;
  return collect(
      (Collector){directory_remote(arena, store->root, progress), store, arena, retention},
      out_sweep);
}

Error *remote_gc(Remote *remote, Arena *arena, Retention retention, Sweep *out_sweep) {
  if (!remote->driver->remove)
    return error_new(ERROR_INPUT,
                     "gc prunes a folder or a bucket; a registry has retention rules of its own, "
                     "and an HTTP remote can only be read");
  // A folder may be somebody's store, whose names need blobs too.
  Store *store = NULL;
  Error *err = remote->driver == &directory_driver ? store_open(arena, remote->name, &store) : NULL;
  if (err) return err;
  return collect((Collector){remote, store && store_exists(store) ? store : NULL, arena, retention},
                 out_sweep);
}
