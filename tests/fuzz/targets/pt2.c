// A bundle of a .pt2 archive's members, which is imported whole: built, lowered and evaluated.
#include "gen/pt2/pt2.h"

#include "tank/artifact/constraint.h"
#include "tests/fuzz/bundle.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/made.h"

Error *fuzz_pt2(Arena *arena, Bytes input) {
  Pt2Import import;
  Error *err = pt2_import(arena, bundle_zip(arena, input), NULL, 0, &import);
  if (err) return err;
  Artifact artifact = import.artifact;
  Case sample = {"sample",
                 .tolerances = arena_alloc(arena, artifact.output_count, sizeof(Tolerance))};
  if ((artifact.input_count && (err = pt2_read_samples(&import, &sample.inputs))) ||
      (err = constraints_check(&artifact, sample.inputs, artifact.input_count)) ||
      (err = graph_evaluate(import.graph, sample.inputs, arena, (Tensor **)&sample.goldens)))
    return err;
  artifact.name = "model";
  artifact.cases = &sample;
  artifact.case_count = 1;
  return made_check(arena, &artifact);
}
