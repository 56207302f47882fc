// A .safetensors file, or a bundle of its "header" and "data", which gets the right length.
#include "gen/checkpoint/saved.h"
#include "tests/fuzz/bundle.h"
#include "tests/fuzz/fuzz.h"

Error *fuzz_safetensors(Arena *arena, Bytes input) {
  Bundle bundle = bundle_split(arena, input);
  const Bytes *header = bundle_find(bundle, "header"), *data = bundle_find(bundle, "data");
  if (header && data) {
    uint64_t length = header->size;
    input = fuzz_join(arena, (Bytes[]){{(uint8_t *)&length, sizeof length}, *header, *data}, 3);
  }
  Weight *weights = NULL;
  size_t count = 0;
  Error *err = saved_read_safetensors(arena, "input", input, &weights, &count);
  for (size_t i = 0; !err && i < count; i++) fuzz_check_tensor(&weights[i].tensor);
  return err;
}
