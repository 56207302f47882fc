// Every blob is hashed once; then the names and tags are followed to see what they need. A blob
// that the first step did not see is looked at when it is met, since writers go on meanwhile.
#include "store/fsck.h"

#include <assert.h>
#include <string.h>

#include "store/documents.h"
#include "store/download.h"
#include "store/lock.h"
#include "store/names.h"
#include "tank/base/map.h"
#include "tank/os/file.h"
#include "tank/os/parallel.h"

typedef struct {
  const Store *store;
  Arena *arena;
  Blobs listed;
  bool *is_sound;  // For each that is listed.
  Map sound;       // The sizes of sound blobs, by digest.
  Map positions;   // Of blobs' faults, by digest.
  Error *refusal;  // For the first thing of a newer format, which is no fault and ends the audit.
  Audit audit;
} Auditor;

static void hash_one(void *context, size_t index) {
  const Auditor *auditor = context;
  auditor->is_sound[index] = blob_is_sound(auditor->store->root, &auditor->listed.items[index]);
}

static void note_sound(Auditor *auditor, const Blob *blob) {
  map_entry(&auditor->sound, blob->digest.hex)->number = blob->size_bytes;
}

static Error *hash_all(Auditor *auditor) {
  Remote *files = auditor->store->files;
  Listing listing = {0};
  Error *err = files->driver->list(files, auditor->arena, BLOBS_FOLDER, &listing);
  for (size_t i = 0; i < listing.count; i++) {
    Blob blob = {.size_bytes = listing.items[i].size_bytes};
    error_free(digest_parse(listing.items[i].name, &blob.digest));
    if (strcmp(blob.digest.hex, listing.items[i].name) != 0) continue;
    *ARENA_PUSH(auditor->arena, auditor->listed.items, auditor->listed.count) = blob;
    auditor->audit.size_bytes += blob.size_bytes;
  }
  blobs_sort_unique(&auditor->listed);
  auditor->audit.blob_count = auditor->listed.count;
  auditor->is_sound = arena_alloc(auditor->arena, auditor->listed.count, sizeof(bool));
  parallel_for(auditor->listed.count, hash_one, auditor);
  for (size_t i = 0; i < auditor->listed.count; i++)
    if (auditor->is_sound[i]) note_sound(auditor, &auditor->listed.items[i]);
  return err;
}

static Fault *add_fault(Auditor *auditor, FaultKind kind, Error *err) {
  Arena *arena = auditor->arena;
  Fault *fault = ARENA_PUSH(arena, auditor->audit.faults, auditor->audit.fault_count);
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

static void note_unreadable(Auditor *auditor, Error *err, const char *ref) {
  if (error_is(err, ERROR_NEWER))
    auditor->refusal = error_first(auditor->refusal, error_prefix(err, "%s", ref));
  else if (err)
    add_user(add_fault(auditor, FAULT_RECORD, err), ref);
}

// Whether the blob is sound. If not, that is noted against `ref`, which may be NULL.
static bool check_blob(Auditor *auditor, const Blob *blob, const char *ref) {
  const MapEntry *size = map_find(&auditor->sound, blob->digest.hex);
  if (size && (blob->size_bytes == BLOB_SIZE_UNKNOWN || blob->size_bytes == size->number))
    return true;
  const MapEntry *position = map_find(&auditor->positions, blob->digest.hex);
  if (position) {
    assert(auditor->audit.faults);
    add_user(auditor->audit.faults + position->number, ref);
    return false;
  }
  Error *err = blob_verify(auditor->store->root, blob);
  if (!err) {
    note_sound(auditor, blob);
    return true;
  }
  map_entry(&auditor->positions, blob->digest.hex)->number = auditor->audit.fault_count;
  Fault *fault =
      add_fault(auditor, blob_fault_is_missing(err) ? FAULT_MISSING : FAULT_DAMAGED, err);
  fault->blob = *blob;
  if (blob->title) fault->blob.title = arena_strdup(auditor->arena, blob->title);
  add_user(fault, ref);
  return false;
}

static void check_entry(Auditor *auditor, Entry *entry, const char *ref) {
  Blob blob = entry_blob(entry);
  if (!check_blob(auditor, &blob, ref)) return;
  Arena *scratch = arena_create();
  Manifest *manifest = NULL;
  Error *err =
      remote_read_manifests(auditor->store->files, scratch, (Entries){entry, 1}, &manifest);
  note_unreadable(auditor, err, ref);
  for (size_t i = 0; manifest && i < manifest->layer_count; i++)
    check_blob(auditor, &manifest->layers[i].blob, ref);
  arena_destroy(scratch);
}

static void check_name(Auditor *auditor, const char *name) {
  Entries entries = {0};
  Error *err = names_read(auditor->store, auditor->arena, (Names){&name, 1}, &entries);
  note_unreadable(auditor, err, name);
  if (entries.count) check_entry(auditor, entries.items, name);
}

static void check_tag(Auditor *auditor, const char *tag) {
  Arena *scratch = arena_create();
  const char *ref = arena_printf(scratch, ":%s", tag);
  Digest root;
  Snapshot snapshot = {0};
  Error *err = remote_pin(auditor->store->files, tag, &root);
  if (!err) err = snapshot_read(auditor->store->files, NULL, scratch, &root, (Names){0}, &snapshot);
  bool is_explained = false;
  for (size_t i = 0; i < snapshot.indexes.count; i++)
    is_explained |= !check_blob(auditor, &snapshot.indexes.items[i], ref);
  for (size_t i = 0; !err && i < snapshot.entries.count; i++) {
    Entry *entry = &snapshot.entries.items[i];
    check_entry(auditor, entry, arena_printf(scratch, "%s%s", entry->name, ref));
  }
  if (is_explained)
    error_free(err);
  else
    note_unreadable(auditor, error_unless_absent(err), ref);
  arena_destroy(scratch);
}

static Error *find_faults(Auditor *auditor) {
  auditor->audit.faults = NULL;
  auditor->audit.fault_count = 0;
  auditor->positions = (Map){auditor->arena};
  Names names = {0}, tags = {0};
  Error *err;
  if ((err = names_list(auditor->store, auditor->arena, &names))) return err;
  if ((err = remote_list_tags(auditor->store->files, auditor->arena, &tags.items, &tags.count)))
    return err;
  for (size_t i = 0; i < names.count; i++) check_name(auditor, names.items[i]);
  for (size_t i = 0; i < tags.count; i++) check_tag(auditor, tags.items[i]);
  if (auditor->refusal) return auditor->refusal;
  for (size_t i = 0; i < auditor->listed.count; i++) {
    const Blob *blob = &auditor->listed.items[i];
    if (!auditor->is_sound[i] && blob_is_present(auditor->store->root, blob))
      check_blob(auditor, blob, NULL);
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

static Error *refetch(Auditor *auditor, Remote *source) {
  const Store *store = auditor->store;
  Arena *arena = auditor->arena;
  Blobs wanted = {0};
  Error *err = NULL;
  for (size_t i = 0; !err && i < auditor->audit.fault_count; i++) {
    Fault *fault = &auditor->audit.faults[i];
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

static Error *delete_unneeded(Auditor *auditor) {
  Remote *files = auditor->store->files;
  Error *err = NULL;
  for (size_t i = 0; !err && i < auditor->audit.fault_count; i++) {
    const Fault *fault = &auditor->audit.faults[i];
    if (json_array_size(fault->needed_by)) continue;
    err = files->driver->remove(files, auditor->arena, BLOBS_FOLDER, fault->blob.digest.hex);
    auditor->audit.repaired_count++;
  }
  return err;
}

// A mended index or manifest may show more that is missing, so this goes on while it gains
// anything.
static Error *repair(Auditor *auditor, Remote *source) {
  Error *err = NULL;
  for (size_t gained = 1; !err && gained && auditor->audit.fault_count;) {
    size_t sound_count = auditor->sound.count;
    if (!(err = refetch(auditor, source))) err = find_faults(auditor);
    auditor->audit.repaired_count += gained = auditor->sound.count - sound_count;
  }
  if (err || !auditor->audit.fault_count || (err = delete_unneeded(auditor))) return err;
  return find_faults(auditor);
}

Error *store_fsck(const Store *store, Arena *arena, Remote *source, Audit *out_audit) {
  Auditor auditor = {store, arena, .sound = {arena}};
  Arena *held = arena_create();
  Error *err = store_lock(store, held, source ? ACCESS_WRITE : ACCESS_READ);
  if (!err) err = hash_all(&auditor);
  if (!err) err = find_faults(&auditor);
  if (!err && source) err = repair(&auditor, source);
  arena_destroy(held);
  if (!err) *out_audit = auditor.audit;
  return err;
}
