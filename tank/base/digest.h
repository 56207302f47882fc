// SHA-256 digests, written as OCI writes them.
#pragma once

#include "tank/base/error.h"
#include "tank/base/memory.h"

typedef struct {
  char hex[65];  // Lower case.
} Digest;

// "sha256:<hex>", returned by value: `digest_text(&digest).text` lasts to the end of the statement.
typedef struct {
  char text[72];
} DigestText;

Digest digest_of(Bytes bytes);
bool digest_equal(const Digest *a, const Digest *b);
DigestText digest_text(const Digest *digest);

// Takes "sha256:<hex>" or the bare hex, in either case.
MUST_CHECK Error *digest_parse(const char *text, Digest *out_digest);

// For bytes that arrive in pieces.
typedef struct Hasher Hasher;
Hasher *hasher_create(void);
void hasher_update(Hasher *hasher, Bytes bytes);
Digest hasher_finish(Hasher *hasher);  // The hasher then starts afresh.
void hasher_destroy(Hasher *hasher);
