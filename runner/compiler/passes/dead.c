#include "runner/compiler/passes/passes.h"

void program_remove_dead(Program *program) {
  Arena *arena = arena_create();
  PointerMap live = {arena};
  StageList stages = program->stages;
  for (size_t i = stages.count; i-- > 0;) {
    Stage *stage = stages.items[i];
    if (!stage->home->is_kept && stage->kind != STAGE_INPUT && !pointer_map_get(&live, stage->home))
      continue;
    pointer_map_set(&live, stage, stage);
    StageList sources = stage_sources(arena, stage);
    for (size_t k = 0; k < sources.count; k++) pointer_map_set(&live, sources.items[k], stage);
  }
  program->stages.count = 0;
  for (size_t i = 0; i < stages.count; i++) {
    if (!pointer_map_get(&live, stages.items[i])) continue;
    stages.items[i]->position = program->stages.count;
    stages.items[program->stages.count++] = stages.items[i];
  }
  arena_destroy(arena);
}
