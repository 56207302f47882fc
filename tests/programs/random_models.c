// random_models TANK FIRST COUNT: stores those models of `tank fuzz --seed 0`, for other commands.
#include <stdio.h>
#include <stdlib.h>

#include "gen/random/random_model.h"
#include "store/store.h"

static Error *store_model(const char *root, uint64_t number) {
  Arena *arena = arena_create();
  Store *store;
  Artifact artifact;
  Error *err;
  if (!(err = store_open(arena, root, &store)) &&
      !(err = random_model_make(arena, 0, number, &artifact)))
    err = store_put(store, arena, &artifact, &(Entry){0});
  arena_destroy(arena);
  return err;
}

int main(int argc, char **argv) {
  if (argc != 4) return 2;
  uint64_t first = strtoull(argv[2], NULL, 10), count = strtoull(argv[3], NULL, 10);
  Error *err = NULL;
  for (uint64_t i = 0; !err && i < count; i++) err = store_model(argv[1], first + i);
  if (err) fprintf(stderr, "%s\n", err->message);
  return err != NULL;
}
