// A .npy file. What is read can be written, and then reads the same.
#include "tank/formats/npy.h"

#include <string.h>

#include "tests/fuzz/fuzz.h"

static Error *try_string(Arena *arena, Bytes input) {
  const char *string, *again;
  Error *err = npy_parse_string(arena, "input", input, &string);
  if (err) return err;
  REQUIRE_OK(npy_parse_string(arena, "copy", npy_format_string(arena, string), &again));
  REQUIRE(strcmp(string, again) == 0);
  return NULL;
}

Error *fuzz_npy(Arena *arena, Bytes input) {
  Error *err = try_string(arena, input);
  if (!err) return NULL;
  error_free(err);
  Tensor tensor, again;
  if ((err = npy_parse(arena, "input", input, &tensor))) return err;
  fuzz_check_tensor(&tensor);
  Bytes parts[] = {npy_header(arena, &tensor), {tensor.data, tensor_size_bytes(&tensor)}};
  REQUIRE_OK(npy_parse(arena, "copy", fuzz_join(arena, parts, COUNT_OF(parts)), &again));
  REQUIRE(fuzz_same_tensor(&tensor, &again));
  return NULL;
}
