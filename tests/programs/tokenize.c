// tokenize TOKENIZER.json REQUESTS.json: applies tank's BPE to each item of a list, and prints the
// list of results. A text gives its ids, and a list of ids gives its text.
#include <stdio.h>

#include "gen/text/bpe.h"
#include "gen/text/files.h"
#include "tank/os/file.h"

static Error *encode(Arena *arena, const Bpe *bpe, const char *text, json_t *results) {
  int64_t *ids;
  size_t count;
  Error *err = bpe_encode(arena, bpe, text, &ids, &count);
  if (err) return err;
  json_t *list = json_array();
  for (size_t i = 0; i < count; i++) json_array_append_new(list, json_integer(ids[i]));
  json_array_append_new(results, list);
  return NULL;
}

static void decode(Arena *arena, const Bpe *bpe, const json_t *list, json_t *results) {
  size_t count = json_array_size(list);
  int64_t *ids = arena_alloc(arena, count, sizeof *ids);
  for (size_t i = 0; i < count; i++) ids[i] = json_integer_value(json_array_get(list, i));
  Bytes text = bpe_decode(arena, bpe, ids, count);
  json_array_append_new(results, json_stringn((const char *)text.data, text.size));
}

int main(int argc, char **argv) {
  if (argc != 3) return 2;
  Arena *arena = arena_create();
  Attachment file = {TOKENIZER_JSON};
  const Bpe *bpe = NULL;
  Bytes bytes;
  json_t *requests = NULL, *results = json_in_arena(arena, json_array());
  Error *err = file_map(arena, argv[1], &file.bytes)
                   ?: bpe_open(arena, &file, 1, &bpe)
                   ?: file_map(arena, argv[2], &bytes)
                   ?: json_parse(arena, argv[2], bytes, &requests);
  for (size_t i = 0; !err && i < json_array_size(requests); i++) {
    const json_t *request = json_array_get(requests, i);
    if (json_is_string(request))
      err = encode(arena, bpe, json_string_value(request), results);
    else
      decode(arena, bpe, request, results);
  }
  if (err)
    fprintf(stderr, "%s\n", err->message);
  else
    puts(json_format(arena, results, JSON_COMPACT));
  return err != NULL;
}
