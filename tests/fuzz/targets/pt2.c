// A bundle of a .pt2 archive's members, which is imported whole: built, lowered and evaluated.
#include "gen/pt2/pt2.h"

#include "tests/fuzz/bundle.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/made.h"

Error *fuzz_pt2(Arena *arena, Bytes input) {
  Pt2Import import;
  Error *err = pt2_import(arena, bundle_zip(arena, input), NULL, 0, &import);
  if (err) return err;
  const Tensor *inputs = NULL;
  if (import.artifact.input_count && (err = pt2_read_samples(&import, &inputs))) return err;
  return made_check_graph(arena, import.graph, import.artifact, inputs);
}
