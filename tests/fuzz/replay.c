// fuzz_replay TARGET FILE...: runs inputs without libFuzzer, and prints a JSON object with each
// file's refusal, or null.
#include <stdio.h>

#include "tank/formats/json.h"
#include "tank/os/file.h"
#include "tests/fuzz/fuzz.h"

int main(int argc, char **argv) {
  FuzzTarget *target = fuzz_find(argc > 1 ? argv[1] : "");
  Arena *arena = arena_create();
  json_t *refusals = json_in_arena(arena, json_object());
  for (int i = 2; i < argc; i++) {
    Bytes input;
    fprintf(stderr, "%s\n", argv[i]);
    REQUIRE_OK(file_map(arena, argv[i], &input));
    Error *err = fuzz_run(target, input);
    json_object_set_new(refusals, argv[i], json_of_text(err ? err->message : NULL));
    error_free(err);
  }
  puts(json_format(arena, refusals, JSON_INDENT(2)));
  arena_destroy(arena);
  return 0;
}
