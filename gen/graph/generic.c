// Writes one linalg.generic. Its parts are gathered apart, since reading an operand may have to
// lower that operand first.
#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#include "gen/graph/lowering.h"

static Arena *arena_of(const Generic *generic) { return lowering_graph(generic->lowering)->arena; }

static const char *loop_list(Arena *arena, const int *loops, size_t count) {
  Text text = {0};
  for (size_t i = 0; i < count; i++) {
    int loop = loops ? loops[i] : (int)i;
    if (i) text_puts(&text, ", ");
    if (loop == LOOP_NONE)
      text_puts(&text, "0");
    else
      text_printf(&text, "d%d", loop);
  }
  return text_finish(&text, arena);
}

static void write_map(Generic *generic, const char *results) {
  size_t loop_count = generic->node->shape.rank + generic->reduction_count;
  text_printf(&generic->maps, "%saffine_map<(%s) -> (%s)>",
              generic->maps.size ? ",\n                       " : "",
              loop_list(arena_of(generic), NULL, loop_count), results);
}

const char *generic_operand_at(Generic *generic, const Node *operand, const char *results) {
  const char *comma = generic->operand_count ? ", " : "";
  const char *name = arena_printf(arena_of(generic), "%%in%zu", generic->operand_count++);
  write_map(generic, results);
  text_printf(&generic->operands, "%s%s", comma, lowering_value(generic->lowering, operand));
  text_printf(&generic->types, "%s%s", comma, lowering_type_of(generic->lowering, operand));
  text_printf(&generic->arguments, "%s: %s, ", name, dtype_info(operand->dtype)->mlir);
  return name;
}

const char *generic_operand(Generic *generic, const Node *operand, const int *loops) {
  return generic_operand_at(generic, operand,
                            loop_list(arena_of(generic), loops, operand->shape.rank));
}

const char *generic_read(Generic *generic, const Node *operand, const int *loops) {
  static const int in_order[MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};
  if (!operand->op->element) return generic_operand(generic, operand, loops);
  return operand->op->element(generic, operand, loops ? loops : in_order);
}

static const char *new_name(Generic *generic) {
  return arena_printf(arena_of(generic), "%%%zu", generic->value_count++);
}

static void write_line(Generic *generic, const char *name, const char *format, va_list args) {
  text_printf(&generic->body, "%*s%s%s", (int)(4 + 2 * generic->depth), "", name,
              *name ? " = " : "");
  text_vprintf(&generic->body, format, args);
  text_puts(&generic->body, "\n");
}

const char *generic_value(Generic *generic, const char *format, ...) {
  const char *name = new_name(generic);
  va_list args;
  va_start(args, format);
  write_line(generic, name, format, args);
  va_end(args);
  return name;
}

PRINTF_LIKE(2) static void write_statement(Generic *generic, const char *format, ...) {
  va_list args;
  va_start(args, format);
  write_line(generic, "", format, args);
  va_end(args);
}

static const char *write_formula(Generic *generic, const char *formula, DType dtype, bool is_index,
                                 const char *const *arguments) {
  const char *steps['z' - 'a' + 1] = {0};
  size_t step_count = 0;
  Text line = {0};
  for (const char *c = formula;; c++) {
    if (*c == '$') {
      c++;
      text_puts(&line, isdigit(*c) ? arguments[*c - '0'] : steps[*c - 'a']);
    } else if (*c == '#') {
      char *end;
      double number = strtod(c + 1, &end);
      text_puts(&line, is_index ? lowering_size(generic->lowering, (Size)number)
                                : lowering_number(generic->lowering, dtype, number));
      c = end - 1;
    } else if (*c == '~') {
      text_puts(&line, dtype_info(dtype)->is_signed ? "s" : "u");
    } else if (*c && *c != ';') {
      if (line.size || *c != ' ') text_append(&line, c, 1);
    } else {
      steps[step_count] = generic_value(generic, "%s : %s", text_string(&line),
                                        is_index ? "index" : dtype_info(dtype)->mlir);
      text_free(&line);
      if (!*c) return steps[step_count];
      step_count++;
    }
  }
}

const char *generic_formula(Generic *generic, const char *formula, DType dtype,
                            const char *const *arguments) {
  return write_formula(generic, formula, dtype, false, arguments);
}

const char *generic_index_formula(Generic *generic, const char *formula,
                                  const char *const *arguments) {
  return write_formula(generic, formula, DTYPE_I64, true, arguments);
}

const char *generic_position(Generic *generic, size_t loop) {
  return generic_value(generic, "linalg.index %zu : index", loop);
}

static const char *join(Generic *generic, const char *const *items, size_t count) {
  Text text = {0};
  for (size_t i = 0; i < count; i++) text_printf(&text, "%s%s", i ? ", " : "", items[i]);
  return text_finish(&text, arena_of(generic));
}

void generic_begin_loop(Generic *generic, Loop *loop, const char *start, const char *end) {
  const char *step = lowering_size(generic->lowering, 1), *bindings[MAX_CARRIED];
  loop->counter = new_name(generic);
  for (size_t i = 0; i < loop->count; i++) {
    const char *name = new_name(generic);
    bindings[i] = arena_printf(arena_of(generic), "%s = %s", name, loop->carried[i]);
    loop->carried[i] = name;
    loop->results[i] = new_name(generic);
  }
  write_statement(generic, "%s = scf.for %s = %s to %s step %s iter_args(%s) -> (%s) {",
                  join(generic, loop->results, loop->count), loop->counter, start, end, step,
                  join(generic, bindings, loop->count), join(generic, loop->types, loop->count));
  generic->depth++;
}

void generic_end_loop(Generic *generic, const Loop *loop, const char *const *next) {
  write_statement(generic, "scf.yield %s : %s", join(generic, next, loop->count),
                  join(generic, loop->types, loop->count));
  generic->depth--;
  write_statement(generic, "}");
}

static const char *conversion(const DTypeInfo *from, const DTypeInfo *to, bool widens) {
  if (from->is_float && to->is_float) return widens ? "extf" : "truncf";
  if (to->is_float) return from->is_signed ? "sitofp" : "uitofp";
  return !widens ? "trunci" : from->is_signed ? "extsi" : "extui";
}

// fptosi gives poison for a float that is out of range, so such a float never reaches it.
static const char *saturate(Generic *generic, const char *value, DType from, DType to) {
  const DTypeInfo *target = dtype_info(to);
  Lowering *lowering = generic->lowering;
  int bits = 8 * (int)target->size_bytes - target->is_signed;
  int64_t least = target->is_signed ? (int64_t)(UINT64_MAX << bits) : 0;
  const char *bounded[] = {value, lowering_number(lowering, from, (double)least),
                           lowering_number(lowering, from, ldexp(1, bits))};
  const char *is_high = generic_formula(generic, "arith.cmpf oge, $0, $2", from, bounded);
  const char *safe = generic_formula(
      generic, "arith.maximumf $0, $1; arith.cmpf olt, $0, $2; arith.select $b, $a, #0", from,
      bounded);
  const char *whole =
      generic_value(generic, "arith.fpto%ci %s : %s to %s", target->is_signed ? 's' : 'u', safe,
                    dtype_info(from)->mlir, target->mlir);
  return generic_formula(generic, "arith.select $0, $1, $2", to,
                         (const char *[]){is_high, lowering_integer(lowering, to, ~least), whole});
}

const char *generic_convert(Generic *generic, const char *value, DType from, DType to) {
  const DTypeInfo *source = dtype_info(from), *target = dtype_info(to);
  if (dtype_is_alike(from, to)) return value;
  if (to == DTYPE_BOOL)
    return generic_formula(generic,
                           source->is_float ? "arith.cmpf une, $0, #0" : "arith.cmpi ne, $0, #0",
                           from, &value);
  if (source->is_float && !target->is_float) {
    DType real = op_compute_dtype(from),
          wide = target->size_bytes < sizeof(int32_t) ? DTYPE_I32 : to;
    value = saturate(generic, generic_convert(generic, value, from, real), real, wide);
    return generic_convert(generic, value, wide, to);
  }
  if (source->is_float && target->is_float && source->size_bytes == target->size_bytes)
    return generic_convert(generic, generic_convert(generic, value, from, DTYPE_F32), DTYPE_F32,
                           to);
  bool widens = from == DTYPE_BOOL || source->size_bytes < target->size_bytes;
  return generic_value(generic, "arith.%s %s : %s to %s", conversion(source, target, widens), value,
                       source->mlir, target->mlir);
}

const char *generic_as_index(Generic *generic, const char *value, DType from) {
  return generic_value(generic, "arith.index_cast%s %s : %s to index",
                       dtype_info(from)->is_signed ? "" : "ui", value, dtype_info(from)->mlir);
}

const char *generic_extract(Generic *generic, const Node *source, const char *indices) {
  return generic_value(generic, "tensor.extract %s[%s] : %s",
                       lowering_value(generic->lowering, source), indices,
                       lowering_type_of(generic->lowering, source));
}

const char *generic_extract_at(Generic *generic, const Node *source, const char *const *indices) {
  return generic_extract(generic, source, join(generic, indices, source->shape.rank));
}

const char *generic_finish(Generic *generic, const char *init, const char *value) {
  Lowering *lowering = generic->lowering;
  Arena *arena = arena_of(generic);
  const Node *node = generic->node;
  const char *type = lowering_type_of(lowering, node), *element = dtype_info(node->dtype)->mlir;
  if (!init) init = lowering_empty(lowering, node);
  write_map(generic, loop_list(arena, NULL, node->shape.rank));

  Text text = {0};
  text_printf(&text, "linalg.generic {\n      indexing_maps = [%s],\n      iterator_types = [",
              text_string(&generic->maps));
  for (size_t i = 0; i < node->shape.rank + generic->reduction_count; i++)
    text_printf(&text, "%s\"%s\"", i ? ", " : "", i < node->shape.rank ? "parallel" : "reduction");
  text_puts(&text, "]}\n");
  if (generic->operand_count)
    text_printf(&text, "      ins(%s : %s)\n", text_string(&generic->operands),
                text_string(&generic->types));
  text_printf(&text, "      outs(%s : %s) {\n  ^bb0(%s%%out: %s):\n%s", init, type,
              text_string(&generic->arguments), element, text_string(&generic->body));
  text_printf(&text, "    linalg.yield %s : %s\n  } -> %s", value, element, type);

  const char *result = lowering_emit(lowering, node, NULL, "%s", text_string(&text));
  Text *parts[] = {&text,           &generic->maps,      &generic->operands,
                   &generic->types, &generic->arguments, &generic->body};
  for (size_t i = 0; i < COUNT_OF(parts); i++) text_free(parts[i]);
  return result;
}

const char *lowering_by_element(Lowering *lowering, const Node *node) {
  Generic generic = {lowering, node};
  return generic_finish(&generic, NULL, generic_read(&generic, node, NULL));
}
