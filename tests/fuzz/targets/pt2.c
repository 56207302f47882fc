// A bundle of a .pt2 archive's members, which is imported whole: built, lowered and evaluated.
#include "gen/pt2/pt2.h"

#include "tests/fuzz/bundle.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/made.h"

Error *fuzz_pt2(Arena *arena, Bytes input) {
  Pt2Options options = {"model", .atol = -1, .rtol = -1};
  Pt2Import import;
  return pt2_import(arena, bundle_zip(arena, input), &options, &import)
             ?: made_check(arena, &import.artifact);
}
