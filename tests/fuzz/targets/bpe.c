// A bundle of a byte-level BPE's tokenizer.json and a "text", which is encoded and decoded.
#include "gen/text/bpe.h"

#include "gen/text/unicode.h"
#include "tests/fuzz/bundle.h"
#include "tests/fuzz/fuzz.h"

Error *fuzz_bpe(Arena *arena, Bytes input) {
  Bundle bundle = bundle_split(arena, input);
  const Bytes *bytes = bundle_find(bundle, "text");
  const char *text = bytes ? arena_strndup(arena, (const char *)bytes->data, bytes->size) : "";
  const Bpe *bpe;
  int64_t *ids;
  size_t count;
  Error *err = bpe_open(arena, bundle.members, bundle.count, &bpe)
                   ?: bpe_encode(arena, bpe, text, &ids, &count);
  if (err) return err;
  for (size_t i = 0; i < count; i++) REQUIRE(ids[i] >= 0);
  // Half of the ids may end inside a character.
  for (size_t taken = count; taken; taken /= 2) {
    Bytes decoded = bpe_decode(arena, bpe, ids, taken);
    REQUIRE(is_utf8((const char *)decoded.data, decoded.size) && !decoded.data[decoded.size]);
  }
  return NULL;
}
