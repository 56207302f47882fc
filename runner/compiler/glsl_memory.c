// Loads and stores, in the widest form that the position is seen to allow.
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "runner/compiler/glsl.h"
#include "runner/compiler/index.h"
#include "runner/compiler/operator.h"

// What is remembered about a position in a stage, besides its element.
typedef enum {
  FORM_WORD = 1,
  FORM_QUAD,
  FORM_LANE_QUAD,
  FORM_WORD_POINTER,
  FORM_QUAD_POINTER
} Form;

const char *operand_word_type(const Operand *operand, const Tuning *tuning) {
  const Stage *stage = operand->stage;
  if (stage->dtype == DTYPE_I64) return tuning->has_int64 ? "int64_t" : "ivec2";
  if (stage->dtype == DTYPE_F64) return "double";
  return dtype_info(stage->dtype)->is_float && stage_element_bytes(stage) == 4 ? "float" : "int";
}

// The operand moves when another is added.
static Operand *find_operand(Glsl *glsl, Stage *stage, bool is_written) {
  Shader *shader = glsl->shader;
  for (size_t i = 0; i < shader->operand_count; i++)
    if (shader->operands[i].stage == stage) return &shader->operands[i];
  Arena *arena = glsl->pool->arena;
  const char *name = is_written ? "out0" : arena_printf(arena, "in%zu", shader->operand_count);
  int64_t parts =
      divide_up((int64_t)stage_size_bytes(stage), (int64_t)glsl->tuning->max_binding_bytes);
  Operand *operand = ARENA_PUSH(arena, shader->operands, shader->operand_count);
  *operand = (Operand){
      stage, name, .part_count = tuning_uses_pointers(glsl->tuning) || !parts ? 1 : (size_t)parts,
      .is_written = is_written};
  glsl_type(glsl, type_of_dtype(stage->dtype));
  shader->needs_int64 |= tuning_uses_pointers(glsl->tuning);
  return operand;
}

static Expr *key_of(Glsl *glsl, Stage *stage, Expr *position, Form form) {
  return expr_intern(glsl->pool, &(Expr){EXPR_LOAD, .integer = form, .stage = stage,
                                         .args = &position, .arg_count = 1});
}

// Whether `position` is 4 * something + a constant.
static bool is_quad_aligned(const Expr *position) {
  for (size_t i = 0; position->kind == EXPR_SUM && i < position->arg_count; i++)
    if (position->scales[i] % 4) return false;
  return position->kind == EXPR_SUM;
}

// The `width` words from `position`, through a pointer to the part of it that varies. The rest
// becomes a displacement, which is free.
static const char *through_pointer(Glsl *glsl, Stage *stage, Expr *position, int64_t width) {
  int64_t displacement = MAX(index_constant_of(position), 0) / width;
  Expr *base = index_affine(glsl->pool, position, 1, -displacement * width);
  Expr *key = key_of(glsl, stage, base, width > 1 ? FORM_QUAD_POINTER : FORM_WORD_POINTER);
  const char *pointer = glsl_known(glsl, key);
  if (!pointer) {
    const char *index = glsl_value(glsl, base);
    const Operand *operand = find_operand(glsl, stage, false);
    const char *type = arena_printf(glsl->arena, "tank_%ss",
                                    width > 1 ? "vec4" : operand_word_type(operand, glsl->tuning));
    pointer =
        glsl_define(glsl, key, type,
                    arena_printf(glsl->arena, "%s(uint64_t(%s + int64_t(%s) * %d))", type,
                                 operand->name, index, stage_element_bytes(stage) == 8 ? 8 : 4));
  }
  return arena_printf(glsl->arena, "%s.at[%" PRId64 "]", pointer, displacement);
}

// Word `position` of an operand that is not split, to read or assign.
static const char *word_at(Glsl *glsl, Stage *stage, Expr *position) {
  if (tuning_uses_pointers(glsl->tuning)) return through_pointer(glsl, stage, position, 1);
  const char *index = glsl_value(glsl, position);
  Operand *operand = find_operand(glsl, stage, false);
  operand->views |= VIEW_WORDS;
  return arena_printf(glsl->arena, operand->part_count > 1 ? "%s_get(%s)" : "%s[%s]", operand->name,
                      index);
}

static const char *quad_at(Glsl *glsl, Stage *stage, Expr *quad) {
  if (tuning_uses_pointers(glsl->tuning))
    return through_pointer(glsl, stage, index_affine(glsl->pool, quad, 4, 0), 4);
  const char *index = glsl_value(glsl, quad);
  Operand *operand = find_operand(glsl, stage, false);
  bool is_texel = glsl->reads_texels && !operand->is_written &&
                  stage_size_bytes(stage) <= glsl->tuning->max_texel_bytes;
  operand->views |= is_texel ? VIEW_TEXELS : VIEW_QUADS;
  return arena_printf(glsl->arena, is_texel ? "texelFetch(%s_texels, %s)" : "%s_quads[%s]",
                      operand->name, index);
}

static bool holds_floats(Glsl *glsl, Stage *stage) {
  const Operand *operand = find_operand(glsl, stage, false);
  return operand->part_count == 1 && strcmp(operand_word_type(operand, glsl->tuning), "float") == 0;
}

// The quad that holds this lane's own of `count` floats that all lanes load.
static const char *choose_quad(Glsl *glsl, Stage *stage, Expr *first, int64_t count) {
  if (count == 4) return through_pointer(glsl, stage, first, 4);
  const char *low = choose_quad(glsl, stage, first, count / 2);
  const char *high =
      choose_quad(glsl, stage, index_affine(glsl->pool, first, 1, count / 2), count / 2);
  return arena_printf(glsl->arena, "mix(%s, %s, bvec4(lane_has_%" PRId64 "))", low, high,
                      count / 2);
}

static const char *join_lanes(Glsl *glsl, Stage *stage, Expr *first) {
  Expr *key = key_of(glsl, stage, index_step(glsl->pool, glsl->lane, 1, first), FORM_LANE_QUAD);
  const char *quad =
      glsl_define(glsl, key, "vec4", choose_quad(glsl, stage, first, glsl->lane->high + 1));
  return arena_printf(glsl->arena, "tank_own(%s)", quad);
}

static const char *unpack(Glsl *glsl, Stage *stage, Expr *position) {
  ExprPool *pool = glsl->pool;
  int64_t bits = 8 * (int64_t)stage_element_bytes(stage);
  const char *word =
      word_at(glsl, stage, bits < 32 ? index_divide(pool, position, 32 / bits) : position);
  if (bits < 32) {
    const char *shift =
        glsl_value(glsl, index_affine(pool, index_modulo(pool, position, 32 / bits), bits, 0));
    word = arena_printf(glsl->arena, "bitfieldExtract(%s, %s, %" PRId64 ")", word, shift, bits);
  }
  if (stage->dtype == DTYPE_BOOL) return arena_printf(glsl->arena, "%s != 0", word);
  if (stage->dtype == DTYPE_I64 && !glsl->tuning->has_int64)
    return arena_printf(glsl->arena, "%s.x", word);
  if (bits != 16 || !dtype_info(stage->dtype)->is_float) return word;
  return arena_printf(
      glsl->arena, stage->dtype == DTYPE_F16 ? "tank_f16_of_bits(%s)" : "intBitsToFloat(%s << 16)",
      word);
}

const char *glsl_load(Glsl *glsl, Expr *load) {
  ExprPool *pool = glsl->pool;
  Stage *stage = load->stage;
  Expr *position = index_cap(pool, stage_position(pool, stage, load->args), stage_count(stage));
  position = operator_binary(pool, OP_MAX, position, expr_index(pool, 0));
  // In a tensor of one element or none the position is a constant, but the indices are still
  // checked.
  for (size_t i = 0; load->is_guarded && !position->is_guarded && i < load->arg_count; i++)
    glsl_value(glsl, load->args[i]);

  Expr *first = glsl->lane ? index_step(pool, glsl->lane, -1, position) : NULL;
  bool is_joined = first && !expr_depends_on(first, glsl->lane) && holds_floats(glsl, stage);
  bool is_quad =
      !is_joined && glsl->reads_quads && is_quad_aligned(position) && holds_floats(glsl, stage);
  Expr *key = is_quad ? key_of(glsl, stage, index_divide(pool, position, 4), FORM_QUAD)
                      : key_of(glsl, stage, position, FORM_WORD);
  const char *name = glsl_known(glsl, key);
  if (!name) {
    const char *code = is_joined ? join_lanes(glsl, stage, first)
                       : is_quad ? quad_at(glsl, stage, key->args[0])
                                 : unpack(glsl, stage, position);
    name = glsl_define(glsl, key, is_quad ? "vec4" : glsl_type(glsl, load->type), code);
  }
  return is_quad ? arena_printf(glsl->arena, "%s.%c", name, "xyzw"[position->integer & 3]) : name;
}

static void store_word(Glsl *glsl, Stage *home, Expr *position, const char *value) {
  if (home->dtype == DTYPE_BOOL) value = arena_printf(glsl->arena, "int(%s)", value);
  if (home->dtype == DTYPE_I64 && !glsl->tuning->has_int64)
    value = arena_printf(glsl->arena, "ivec2(%s, %s >> 31)", value, value);
  const char *target = word_at(glsl, home, position);
  if (find_operand(glsl, home, true)->part_count > 1)
    glsl_line(glsl, "out0_put(%s, %s);", glsl_value(glsl, position), value);
  else
    glsl_line(glsl, "%s = %s;", target, value);
}

// Where a part starts in its home, in units of `width`. It is a parameter, so that parts share
// code.
static Expr *part_start(Glsl *glsl, Stage *stage, int64_t width) {
  if (stage->home == stage) return expr_index(glsl->pool, 0);
  Expr **start = &glsl->starts[width > 1];
  if (*start) return *start;
  *start = expr_variable(glsl->pool, TYPE_INT, 0, stage_count(stage->home));
  glsl_remember(glsl, *start, 0, glsl_parameter(glsl, "start", stage->offset / width));
  return *start;
}

void glsl_store(Glsl *glsl, Expr *position, Expr *const *values, size_t count) {
  ExprPool *pool = glsl->pool;
  Stage *stage = glsl->shader->fusion->stage, *home = stage->home;
  const char *names[count];
  for (size_t i = 0; i < count; i++) names[i] = glsl_value(glsl, values[i]);
  find_operand(glsl, home, true);
  if (count == 4 && is_quad_aligned(position) && position->integer % 4 == 0 &&
      stage->offset % 4 == 0 && holds_floats(glsl, home)) {
    const char *target =
        quad_at(glsl, home,
                index_step(pool, index_divide(pool, position, 4), 1, part_start(glsl, stage, 4)));
    glsl_line(glsl, "%s = vec4(%s, %s, %s, %s);", target, names[0], names[1], names[2], names[3]);
    return;
  }
  position = index_step(pool, position, 1, part_start(glsl, stage, 1));
  for (size_t i = 0; i < count; i++)
    store_word(glsl, home, index_affine(pool, position, 1, (int64_t)i), names[i]);
}
