// random_graphs TANK FIRST COUNT: stores the random graphs of those seeds, for `tank run`.
#include <stdio.h>
#include <stdlib.h>

#include "store/store.h"
#include "tests/unit/random_graph.h"

static Error *store_graph(const char *root, uint64_t seed) {
  Arena *arena = arena_create();
  Store *store;
  Artifact artifact;
  Error *err;
  if (!(err = store_open(arena, root, &store)) &&
      !(err = random_graph_make(arena, seed, &artifact)))
    err = store_put(store, arena, &artifact, &(Entry){0});
  arena_destroy(arena);
  return err;
}

int main(int argc, char **argv) {
  if (argc != 4) return 2;
  uint64_t first = strtoull(argv[2], NULL, 10), count = strtoull(argv[3], NULL, 10);
  Error *err = NULL;
  for (uint64_t i = 0; !err && i < count; i++) err = store_graph(argv[1], first + i);
  if (err) fprintf(stderr, "%s\n", err->message);
  return err != NULL;
}
