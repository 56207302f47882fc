// A remote in an S3 or compatible bucket, laid out as a directory remote is. No blob is too large
// for one PUT, which is atomic.
#include "store/lease.h"

typedef struct {
  S3 *s3;
  Lease *lease;  // While the remote is locked for writing or sweeping.
} Bucket;

static Error *bucket_open(Remote *remote, Arena *arena, const char *location) {
  Bucket *bucket = remote->state = arena_alloc(arena, 1, sizeof *bucket);
  return s3_open(arena, location, remote->options.progress, &bucket->s3);
}

static const S3 *s3_of(const Remote *remote) { return ((const Bucket *)remote->state)->s3; }

static Error *check_lease(const Remote *remote) {
  return lease_check(((const Bucket *)remote->state)->lease);
}

static Error *bucket_lock(Remote *remote, Arena *arena, Access access) {
  Bucket *bucket = remote->state;
  return access == ACCESS_READ
             ? NULL
             : lease_take(bucket->s3, arena, access, remote->options.progress, &bucket->lease);
}

static Error *bucket_read_tag(Remote *remote, Arena *arena, const char *tag, TagState *out_state) {
  *out_state = (TagState){0};
  return error_unless_absent(s3_read(s3_of(remote), arena, (S3Key){TAGS_FOLDER, tag}, out_state));
}

static Error *bucket_swap_tag(Remote *remote, Arena *arena, const char *tag, TagState expected,
                              Bytes index) {
  Error *err = check_lease(remote);
  return err ? err
             : s3_write(s3_of(remote), arena, (S3Key){TAGS_FOLDER, tag}, tag_text(arena, index),
                        &expected);
}

static Error *bucket_get(Remote *remote, Arena *arena, const Blob *blob, Sink *sink) {
  return s3_get(s3_of(remote), arena, (S3Key){BLOBS_FOLDER, blob->digest.hex}, sink);
}

static Error *bucket_has(Remote *remote, Arena *arena, const Blob *blob, bool *out_has) {
  uint64_t size_bytes = BLOB_SIZE_UNKNOWN;
  Error *err = s3_size(s3_of(remote), arena, (S3Key){BLOBS_FOLDER, blob->digest.hex}, &size_bytes);
  *out_has = size_bytes == blob->size_bytes;
  return error_unless_absent(err);
}

static Error *bucket_put(Remote *remote, Arena *arena, const Blob *blob, Source *source) {
  return s3_put(s3_of(remote), arena, (S3Key){BLOBS_FOLDER, blob->digest.hex}, &blob->digest,
                source);
}

static Error *bucket_list(Remote *remote, Arena *arena, const char *folder, Listing *out_listing) {
  return s3_list(s3_of(remote), arena, folder, out_listing, NULL);
}

static Error *bucket_remove(Remote *remote, Arena *arena, const char *folder, const char *name) {
  Error *err = check_lease(remote);
  return err ? err : s3_delete(s3_of(remote), arena, (S3Key){folder, name});
}

const Driver bucket_driver = {
    .open = bucket_open,
    .read_tag = bucket_read_tag,
    .get = bucket_get,
    .has = bucket_has,
    .put = bucket_put,
    .swap_tag = bucket_swap_tag,
    .list = bucket_list,
    .remove = bucket_remove,
    .lock = bucket_lock,
};
