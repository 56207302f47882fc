// The few calls of S3's API that a remote needs, on the objects under one prefix of a bucket.
// Google Cloud Storage has the same calls in a dialect of its own.
#pragma once

#include "store/driver.h"
#include "tank/net/http.h"

typedef struct S3 S3;

// Takes "s3://bucket/prefix" or "gs://...", and the rest from the settings of store/aws.h.
MUST_CHECK Error *s3_open(Arena *arena, const char *location, Progress *progress, S3 **out_s3);

typedef struct {
  const char *folder;
  const char *name;
} S3Key;

// A missing object is ERROR_NOT_FOUND.
MUST_CHECK Error *s3_get(const S3 *s3, Arena *arena, S3Key key, Sink *sink);
MUST_CHECK Error *s3_size(const S3 *s3, Arena *arena, S3Key key, uint64_t *out_size_bytes);
MUST_CHECK Error *s3_read(const S3 *s3, Arena *arena, S3Key key, TagState *out_state);

// The service checks the bytes against `digest`.
MUST_CHECK Error *s3_put(const S3 *s3, Arena *arena, S3Key key, const Digest *digest,
                         Source *source);

// With `expected`, it is ERROR_CONFLICT unless the object is still as s3_read found it.
MUST_CHECK Error *s3_write(const S3 *s3, Arena *arena, S3Key key, const char *text,
                           const TagState *expected);

MUST_CHECK Error *s3_delete(const S3 *s3, Arena *arena, S3Key key);

// `out_now` takes the time by the service's clock, and may be NULL.
MUST_CHECK Error *s3_list(const S3 *s3, Arena *arena, const char *folder, Listing *out_listing,
                          time_t *out_now);
