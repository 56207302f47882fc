// Every blob is hashed once; then the names and tags are followed to see what they need. A blob
// that the first step did not see is hashed when it is first needed, since other processes may add
// blobs meanwhile.
#include "store/fsck.h"

#include <assert.h>
#include <string.h>

#include "store/documents.h"
#include "store/download.h"
#include "store/lock.h"
#include "store/names.h"
#include "tank/base/map.h"
#include "tank/os/parallel.h"

typedef struct {
  const Store *store;
  Arena *arena;
  Blobs listed;
  bool *is_intact;      // For each that is listed.
  Map intact;           // The sizes of intact blobs, by digest.
  Map positions;        // For each faulty blob's digest, its index in the report's faults.
  Error *newer_format;  // The first ERROR_NEWER. That is not damage, but it ends the check.
  FsckReport report;
} Checker;

static void hash_one(void *context, size_t index) {
  const Checker *checker = context;
  checker->is_intact[index] = blob_is_intact(checker->store->root, &checker->listed.items[index]);
}

static void note_intact(Checker *checker, const Blob *blob) {
  map_entry(&checker->intact, blob->digest.hex)->number = blob->size_bytes;
}

static Error *hash_all(Checker *checker) {
  Remote *files = checker->store->files;
  Listing listing = {0};
  Error *err = files->driver->list(files, checker->arena, BLOBS_FOLDER, &listing);
  for (size_t i = 0; i < listing.count; i++) {
    Blob blob = {.size_bytes = listing.items[i].size_bytes};
    error_free(digest_parse(listing.items[i].name, &blob.digest));
    if (strcmp(blob.digest.hex, listing.items[i].name) != 0) continue;
    *ARENA_PUSH(checker->arena, checker->listed.items, checker->listed.count) = blob;
    checker->report.size_bytes += blob.size_bytes;
  }
  blobs_sort_unique(&checker->listed);
  checker->report.blob_count = checker->listed.count;
  checker->is_intact = arena_alloc(checker->arena, checker->listed.count, sizeof(bool));
  parallel_for(checker->listed.count, hash_one, checker);
  for (size_t i = 0; i < checker->listed.count; i++)
    if (checker->is_intact[i]) note_intact(checker, &checker->listed.items[i]);
  return err;
}

static Fault *add_fault(Checker *checker, FaultKind kind, Error *err) {
  Arena *arena = checker->arena;
  Fault *fault = ARENA_PUSH(arena, checker->report.faults, checker->report.fault_count);
  *fault = (Fault){kind, .message = arena_strdup(arena, err->message),
                   json_in_arena(arena, json_array())};
  error_free(err);
  return fault;
}

static void add_user(Fault *fault, const char *ref) {
  const json_t *last = json_array_get(fault->needed_by, json_array_size(fault->needed_by) - 1);
  if (ref && !(last && strcmp(json_string_value(last), ref) == 0))
    json_array_append_new(fault->needed_by, json_string(ref));
}

static void note_unreadable(Checker *checker, Error *err, const char *ref) {
  if (error_is(err, ERROR_NEWER))
    checker->newer_format = error_first(checker->newer_format, error_prefix(err, "%s", ref));
  else if (err)
    add_user(add_fault(checker, FAULT_RECORD, err), ref);
}

// Whether the blob is intact. If not, that is noted against `ref`, which may be NULL.
static bool check_blob(Checker *checker, const Blob *blob, const char *ref) {
  const MapEntry *size = map_find(&checker->intact, blob->digest.hex);
  if (size && (blob->size_bytes == BLOB_SIZE_UNKNOWN || blob->size_bytes == size->number))
    return true;
  const MapEntry *position = map_find(&checker->positions, blob->digest.hex);
  if (position) {
    assert(checker->report.faults);
    add_user(checker->report.faults + position->number, ref);
    return false;
  }
  Error *err = blob_verify(checker->store->root, blob);
  if (!err) {
    note_intact(checker, blob);
    return true;
  }
  map_entry(&checker->positions, blob->digest.hex)->number = checker->report.fault_count;
  Fault *fault =
      add_fault(checker, blob_fault_is_missing(err) ? FAULT_MISSING : FAULT_DAMAGED, err);
  fault->blob = *blob;
  if (blob->title) fault->blob.title = arena_strdup(checker->arena, blob->title);
  add_user(fault, ref);
  return false;
}

static void check_entry(Checker *checker, Entry *entry, const char *ref) {
  Blob blob = entry_blob(entry);
  if (!check_blob(checker, &blob, ref)) return;
  Arena *scratch = arena_create();
  Manifest *manifest = NULL;
  Error *err =
      remote_read_manifests(checker->store->files, scratch, (Entries){entry, 1}, &manifest);
  note_unreadable(checker, err, ref);
  for (size_t i = 0; manifest && i < manifest->layer_count; i++)
    check_blob(checker, &manifest->layers[i].blob, ref);
  arena_destroy(scratch);
}

static void check_name(Checker *checker, const char *name) {
  Entries entries = {0};
  Error *err = names_read(checker->store, checker->arena, (Names){&name, 1}, &entries);
  note_unreadable(checker, err, name);
  if (entries.count) check_entry(checker, entries.items, name);
}

static void check_tag(Checker *checker, const char *tag) {
  Arena *scratch = arena_create();
  const char *ref = arena_printf(scratch, ":%s", tag);
  Digest root;
  Snapshot snapshot = {0};
  Error *err = remote_pin(checker->store->files, tag, &root);
  if (!err) err = snapshot_read(checker->store->files, NULL, scratch, &root, (Names){0}, &snapshot);
  bool is_explained = false;
  for (size_t i = 0; i < snapshot.indexes.count; i++)
    is_explained |= !check_blob(checker, &snapshot.indexes.items[i], ref);
  for (size_t i = 0; !err && i < snapshot.entries.count; i++) {
    Entry *entry = &snapshot.entries.items[i];
    check_entry(checker, entry, arena_printf(scratch, "%s%s", entry->name, ref));
  }
  if (is_explained)
    error_free(err);
  else
    note_unreadable(checker, error_unless_absent(err), ref);
  arena_destroy(scratch);
}

static Error *find_faults(Checker *checker) {
  checker->report.faults = NULL;
  checker->report.fault_count = 0;
  checker->positions = (Map){checker->arena};
  Names names = {0}, tags = {0};
  Error *err;
  if ((err = names_list(checker->store, checker->arena, &names))) return err;
  if ((err = remote_list_tags(checker->store->files, checker->arena, &tags.items, &tags.count)))
    return err;
  for (size_t i = 0; i < names.count; i++) check_name(checker, names.items[i]);
  for (size_t i = 0; i < tags.count; i++) check_tag(checker, tags.items[i]);
  if (checker->newer_format) return checker->newer_format;
  for (size_t i = 0; i < checker->listed.count; i++) {
    const Blob *blob = &checker->listed.items[i];
    if (!checker->is_intact[i] && blob_is_present(checker->store->root, blob))
      check_blob(checker, blob, NULL);
  }
  return NULL;
}

// A blob that is damaged on the source too is reported, and remains a fault.
static Error *report_damage(Remote *source, Error *err) {
  if (!error_is(err, ERROR_DAMAGED)) return err;
  progress_note(source->options.progress, "%s: %s", source->name, err->message);
  error_free(err);
  return NULL;
}

static Error *refetch(Checker *checker, Remote *source) {
  const Store *store = checker->store;
  Arena *arena = checker->arena;
  Blobs wanted = {0};
  Error *err = NULL;
  for (size_t i = 0; !err && i < checker->report.fault_count; i++) {
    Fault *fault = &checker->report.faults[i];
    if (fault->kind == FAULT_RECORD || !json_array_size(fault->needed_by)) continue;
    if (fault->blob.kind == BLOB_INDEX)
      err = report_damage(source, remote_read_documents(source, store, arena,
                                                        (Blobs){&fault->blob, 1}, &(Bytes *){0}));
    else
      *ARENA_PUSH(arena, wanted.items, wanted.count) = fault->blob;
  }
  if (!err) err = report_damage(source, remote_download(source, store, wanted));
  return err ? err : blobs_sync(store->root);
}

static Error *delete_unneeded(Checker *checker) {
  Remote *files = checker->store->files;
  Error *err = NULL;
  for (size_t i = 0; !err && i < checker->report.fault_count; i++) {
    const Fault *fault = &checker->report.faults[i];
    if (json_array_size(fault->needed_by)) continue;
    err = files->driver->remove(files, checker->arena, BLOBS_FOLDER, fault->blob.digest.hex);
    checker->report.repaired_count++;
  }
  return err;
}

// Repairing an index or a manifest may reveal more missing blobs, so this repeats until a round
// repairs nothing.
static Error *repair(Checker *checker, Remote *source) {
  Error *err = NULL;
  for (size_t gained = 1; !err && gained && checker->report.fault_count;) {
    size_t intact_count = checker->intact.count;
    if (!(err = refetch(checker, source))) err = find_faults(checker);
    checker->report.repaired_count += gained = checker->intact.count - intact_count;
  }
  if (err || !checker->report.fault_count || (err = delete_unneeded(checker))) return err;
  return find_faults(checker);
}

Error *store_fsck(const Store *store, Arena *arena, Remote *source, FsckReport *out_report) {
  Checker checker = {store, arena, .intact = {arena}};
  Arena *held = arena_create();
  Error *err = store_lock(store, held, source ? ACCESS_WRITE : ACCESS_READ);
  if (!err) err = hash_all(&checker);
  if (!err) err = find_faults(&checker);
  if (!err && source) err = repair(&checker, source);
  arena_destroy(held);
  if (!err) *out_report = checker.report;
  return err;
}
