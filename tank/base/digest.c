#include "tank/base/digest.h"

#include <ctype.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tank/base/hex.h"
#include "tank/base/text.h"

#define PREFIX "sha256:"

struct Hasher {
  EVP_MD_CTX *context;
};

Hasher *hasher_create(void) {
  Hasher *hasher = memory_alloc(1, sizeof *hasher);
  hasher->context = EVP_MD_CTX_new();
  if (!hasher->context || !EVP_DigestInit_ex(hasher->context, EVP_sha256(), NULL)) abort();
  return hasher;
}

void hasher_update(Hasher *hasher, Bytes bytes) {
  if (!EVP_DigestUpdate(hasher->context, bytes.data, bytes.size)) abort();
}

Digest hasher_finish(Hasher *hasher) {
  uint8_t sum[SHA256_DIGEST_LENGTH];
  if (!EVP_DigestFinal_ex(hasher->context, sum, NULL)) abort();
  if (!EVP_DigestInit_ex(hasher->context, NULL, NULL)) abort();
  Digest digest;
  hex_encode((Bytes){sum, sizeof sum}, digest.hex);
  return digest;
}

void hasher_destroy(Hasher *hasher) {
  if (!hasher) return;
  EVP_MD_CTX_free(hasher->context);
  free(hasher);
}

Digest digest_of(Bytes bytes) {
  Hasher *hasher = hasher_create();
  hasher_update(hasher, bytes);
  Digest digest = hasher_finish(hasher);
  hasher_destroy(hasher);
  return digest;
}

bool digest_equal(const Digest *a, const Digest *b) { return strcmp(a->hex, b->hex) == 0; }

DigestText digest_text(const Digest *digest) {
  DigestText text;
  snprintf(text.text, sizeof text.text, PREFIX "%s", digest->hex);
  return text;
}

Error *digest_parse(const char *text, Digest *out_digest) {
  const char *hex = text_after_prefix_any_case(text, PREFIX) ?: text;
  size_t length = sizeof out_digest->hex - 1;
  if (strspn(hex, "0123456789abcdefABCDEF") != length || hex[length])
    return error_new(ERROR_INPUT,
                     "\"%.80s\" is not a digest: expected " PREFIX " and 64 hex digits", text);
  for (size_t i = 0; i <= length; i++) out_digest->hex[i] = (char)tolower(hex[i]);
  return NULL;
}
