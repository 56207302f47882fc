// What the tokenizer.json of a byte-level BPE says.
#pragma once

#include "gen/text/added.h"
#include "gen/text/split.h"
#include "tank/base/map.h"

enum { MAX_SPLITTERS = 8, MAX_TEMPLATE_IDS = 1024, BYTE_COUNT = 256 };

typedef struct {
  size_t rank;  // The lowest is made first.
  int64_t id;
} Merge;

typedef struct {
  int64_t *items;
  size_t count;
} Ids;

typedef struct Bpe {
  AddedTokens added;
  bool composes;  // Text is brought to Unicode's NFC.

  // Each splits the words of the one before. Then ByteLevel may put a space before each word, and
  // split it once more.
  Splitter *splitters[MAX_SPLITTERS];
  size_t splitter_count;
  bool is_byte_level, adds_space, splits_as_gpt2;

  Map ids;                       // By a token's bytes.
  Map tokens;                    // The Bytes of each id.
  Map merges;                    // The Merge of each pair of ids.
  int64_t byte_ids[BYTE_COUNT];  // Negative for a byte that has no token, and is dropped.
  bool prefers_whole_words;      // A word that is a token is taken without merging.

  Ids before, after;  // Around every text.
} Bpe;

// Keys of the maps.
static inline Bytes bpe_key(const int64_t *ids, size_t count) {
  return (Bytes){(const uint8_t *)ids, count * sizeof *ids};
}

MUST_CHECK Error *bpe_file_read(Arena *arena, const json_t *root, Bpe *out_bpe);

// What the file's normalizer makes of `text`.
const char *bpe_normalize(Arena *arena, const Bpe *bpe, const char *text);
