// What torch.save writes: bare pickles, a zip archive, or a bundle of an archive's members.
#include "gen/checkpoint/saved.h"
#include "tests/fuzz/bundle.h"
#include "tests/fuzz/fuzz.h"

Error *fuzz_pickle(Arena *arena, Bytes input) {
  Weight *weights = NULL;
  size_t count = 0;
  Error *err = saved_read_state_dict(arena, "input", bundle_zip(arena, input), &weights, &count);
  for (size_t i = 0; !err && i < count; i++) {
    REQUIRE(weights[i].name);
    fuzz_check_tensor(&weights[i].tensor);
  }
  return err;
}
