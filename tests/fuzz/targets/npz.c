// A .npz file, or a bundle of its members. What is read can be written, and then reads the same.
#include "tank/formats/npz.h"

#include <string.h>

#include "tests/fuzz/bundle.h"
#include "tests/fuzz/fuzz.h"

Error *fuzz_npz(Arena *arena, Bytes input) {
  NpzEntry *entries, *again;
  size_t count, count_again, part_count;
  Bytes *parts;
  Error *err = npz_parse(arena, "input", bundle_zip(arena, input), &entries, &count);
  if (err) return err;
  for (size_t i = 0; i < count; i++) fuzz_check_tensor(&entries[i].tensor);
  REQUIRE_OK(npz_format(arena, entries, count, &parts, &part_count));
  REQUIRE_OK(npz_parse(arena, "copy", fuzz_join(arena, parts, part_count), &again, &count_again));
  REQUIRE(count == count_again);
  for (size_t i = 0; i < count; i++) {
    REQUIRE(strcmp(entries[i].key, again[i].key) == 0);
    REQUIRE(fuzz_same_tensor(&entries[i].tensor, &again[i].tensor));
  }
  return NULL;
}
