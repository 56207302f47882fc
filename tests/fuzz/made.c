#include "tests/fuzz/made.h"

#include "tank/artifact/constraint.h"
#include "tank/artifact/layout.h"
#include "tank/artifact/outline.h"
#include "tank/mlir/module.h"
#include "tests/fuzz/fuzz.h"

Error *made_check(Arena *arena, const Artifact *artifact) {
  for (size_t i = 0; i < artifact->weight_count; i++)
    fuzz_check_tensor(&artifact->weights[i].tensor);
  for (const Case *item = artifact->cases; item < artifact->cases + artifact->case_count; item++)
    for (size_t step = 0; step < case_step_count(item); step++)
      for (size_t k = 0; k < artifact->output_count; k++)
        fuzz_check_tensor(&case_step(item, step)->goldens[k]);

  Bytes outline;
  Error *err = outline_format(arena, artifact, &outline)
                   ?: layout_list(arena, artifact, &(ArtifactFiles){0});
  if (err) return err;
  REQUIRE_OK(outline_parse(arena, outline, &(Artifact){0}));
  Module *module;
  REQUIRE_OK(module_open(IR_PATH, artifact->ir, &module));
  module_close(module);
  return NULL;
}

Error *made_check_graph(Arena *arena, const Graph *graph, Artifact artifact, const Tensor *inputs) {
  Case sample = {"sample", inputs,
                 .tolerances = arena_alloc(arena, artifact.output_count, sizeof(Tolerance))};
  Error *err = constraints_check(&artifact, inputs, artifact.input_count)
                   ?: graph_evaluate(graph, inputs, arena, (Tensor **)&sample.goldens);
  if (err) return err;
  artifact.name = "model";
  artifact.cases = &sample;
  artifact.case_count = 1;
  return made_check(arena, &artifact);
}
