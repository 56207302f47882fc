// Chooses a kernel's schedule by the structure of its body.
#include "runner/compiler/shader.h"

#include "runner/compiler/glsl.h"

// Below this many rows or columns, a GPU does better with a workgroup for each dot product.
enum { MIN_TILED_SIDE = 4 };

static const char *kind_of(Arena *arena, Expr *body) {
  ExprList nodes = expr_nodes(arena, body);
  for (size_t i = 0; i < nodes.count; i++)
    for (size_t j = 0; nodes.items[i]->kind == EXPR_LOAD && j < nodes.items[i]->arg_count; j++)
      if (nodes.items[i]->args[j]->has_load) return "gather";
  return body->has_loop ? "reduce" : "generic";
}

static void schedule(Glsl *glsl) {
  const Fusion *fusion = glsl->shader->fusion;
  Contraction product;
  bool is_product = contraction_find(fusion->stage, fusion->body, &product);
  glsl->shader->kind = is_product ? "matmul" : kind_of(glsl->arena, fusion->body);
  if (is_product && glsl->tuning->tiling == TILING_CPU)
    schedule_register_tiles(glsl, &product);
  else if (is_product && product.factors[0].own.size >= MIN_TILED_SIDE &&
           product.factors[1].own.size >= MIN_TILED_SIDE)
    schedule_shared_tiles(glsl, &product);
  else
    schedule_rows(glsl);
}

static void check_doubles(Glsl *glsl) {
  static const char *const message = "the device computes f64 with less than f64's precision";
  if (!glsl->shader->needs_float64) return;
  const char *one = glsl_parameter(glsl, "one", 1);  // A constant would be folded on the host.
  glsl_line(glsl, "tank_check_doubles(%s, %zu);", one,
            glsl_fault_site(glsl, (FaultSite){ERROR_UNSUPPORTED, message, -1}));
}

Error *shader_write(ExprPool *pool, const Fusion *fusion, const Tuning *tuning,
                    Shader *out_shader) {
  Arena *arena = arena_create();
  *out_shader = (Shader){fusion};
  Glsl glsl = {pool, arena, tuning, out_shader, .names = {arena}};
  *ARENA_PUSH(arena, glsl.scopes, glsl.scope_count) = (Scope){.indent = 1, .repeats = 1};
  schedule(&glsl);
  glsl_check_library_loops(&glsl);
  check_doubles(&glsl);
  out_shader->steps =
      (double)(out_shader->group_count * out_shader->local_size) * (1 + glsl.loop_steps);
  if (out_shader->site_count) glsl_line(&glsl, "tank_report();");
  out_shader->code =
      arena_printf(pool->arena, "%s%svoid main() {\n%s}\n", text_string(&glsl.shared),
                   glsl.shared.size ? "\n" : "", text_string(&glsl.scopes[0].text));
  text_free(&glsl.shared);
  text_free(&glsl.scopes[0].text);
  arena_destroy(arena);
  return error_wrap(glsl.error, "%s", fusion->name);
}
