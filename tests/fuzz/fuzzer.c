// libFuzzer's entry points. `fuzzer --target=NAME` chooses the target; libFuzzer leaves flags with
// two dashes alone.
#include <string.h>

#include "tests/fuzz/bundle.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/mutate.h"

#define TARGET_FLAG "--target="

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

static FuzzTarget *target;

int LLVMFuzzerInitialize(const int *argc, char ***argv) {
  const char *name = "";
  for (char **word = *argv; *word; word++)
    if (strncmp(*word, TARGET_FLAG, strlen(TARGET_FLAG)) == 0) name = *word + strlen(TARGET_FLAG);
  target = fuzz_find(name);
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  error_free(fuzz_run(target, (Bytes){data, size}));
  return 0;
}

static Bytes mutate_bytes(Arena *arena, Bytes bytes) {
  size_t room = 2 * bytes.size + 256;
  uint8_t *data = memcpy(arena_alloc(arena, room, 1), bytes.data, bytes.size);
  return (Bytes){data, LLVMFuzzerMutate(data, bytes.size, room)};
}

// Changes one member, the larger ones more often, or now and then the bundle's own bytes.
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
  Arena *arena = arena_create();
  Random random = {seed};
  Bundle bundle = bundle_split(arena, (Bytes){data, size});
  Attachment *member = &bundle.members[pick(&random, bundle.count)];
  Attachment *rival = &bundle.members[pick(&random, bundle.count)];
  for (int round = 0; round < 3; round++) {
    if (rival->bytes.size > member->bytes.size) member = rival;
    rival = &bundle.members[pick(&random, bundle.count)];
  }
  Bytes changed = {0};
  if (pick(&random, 16)) {
    if (!(target == fuzz_onnx ? mutate_onnx : mutate_structure)(arena, &random, &member->bytes))
      member->bytes = mutate_bytes(arena, member->bytes);
    changed = bundle_join(arena, bundle);
  }
  if (changed.size && changed.size <= max_size)
    memmove(data, changed.data, size = changed.size);
  else
    size = LLVMFuzzerMutate(data, size, max_size);
  arena_destroy(arena);
  return size;
}
