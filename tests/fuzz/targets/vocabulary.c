// A bundle of a tokenizer's files and a "text", which is tokenized alone and as a pair.
#include "gen/text/tokenizer.h"
#include "tests/fuzz/bundle.h"
#include "tests/fuzz/fuzz.h"

Error *fuzz_vocabulary(Arena *arena, Bytes input) {
  Bundle bundle = bundle_split(arena, input);
  const Bytes *bytes = bundle_find(bundle, "text");
  const char *text = bytes ? arena_strndup(arena, (const char *)bytes->data, bytes->size) : "";
  TextRow rows[] = {{text}, {text, text}};
  const Tokenizer *tokenizer;
  TokenBatch batch;
  Error *err = tokenizer_open(arena, bundle.members, bundle.count, &tokenizer)
                   ?: tokenizer_encode(arena, tokenizer, rows, COUNT_OF(rows), &batch);
  if (err) return err;

  // [CLS] text [SEP], padded, and [CLS] text [SEP] text [SEP].
  size_t length = (size_t)batch.input_ids.shape.dims[1], single = (length + 1) / 2;
  const int64_t *ids = batch.input_ids.data, *mask = batch.attention_mask.data;
  REQUIRE(length % 2 == 1 && length >= 3);
  for (size_t i = 0; i < length; i++) {
    REQUIRE(mask[i] == (i < single) && mask[length + i] == 1);
    REQUIRE(ids[length + i] == ids[i < single ? i : i - single + 1]);
    REQUIRE(tensor_i64(&batch.token_type_ids, length + i) == (i >= single));
  }
  return NULL;
}
